"""Icons from the codicon font that QtAwesome ships. Importing that package would take as long as Qt takes to start."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase, QIcon, QPainter, QPixmap

_SIZES = (14, 16, 28, 32, 64)


@cache
def _codicons() -> tuple[str, dict[str, str]]:
    """The font's family, and each icon's code point by name."""
    package = find_spec("qtawesome")
    assert package is not None and package.origin is not None
    fonts = Path(package.origin).with_name("fonts")
    number = QFontDatabase.addApplicationFont(str(next(fonts.glob("codicon*.ttf"))))
    names = json.loads(next(fonts.glob("codicon-charmap*.json")).read_bytes())
    return QFontDatabase.applicationFontFamilies(number)[0], names


@cache
def glyph(name: str, pixels: int) -> tuple[str, QFont]:
    """An icon as a character, and the font to draw it in."""
    family, names = _codicons()
    font = QFont(family)
    font.setPixelSize(max(pixels, 1))
    return chr(int(names[name], 16)), font


@cache
def codicon(name: str, colour: str, disabled_colour: str) -> QIcon:
    icon = QIcon()
    for size in _SIZES:
        character, font = glyph(name, round(size * 0.875))
        for mode, pen in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled_colour)):
            picture = QPixmap(size, size)
            picture.fill(Qt.GlobalColor.transparent)
            with QPainter(picture) as painter:
                painter.setFont(font)
                painter.setPen(pen)
                painter.drawText(picture.rect(), Qt.AlignmentFlag.AlignCenter, character)
            icon.addPixmap(picture, mode)
            if mode is QIcon.Mode.Normal:
                icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon
