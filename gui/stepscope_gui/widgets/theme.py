"""Colours, fonts and icons. Both themes come from the one table here."""

from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from stepscope_gui.widgets.icons import codicon

THEMES = ("dark", "light")
_COLOURS = {
    "background": ("#14171d", "#f3f5f8"),
    "panel": ("#1b1f27", "#ffffff"),
    "raised": ("#272c37", "#e9ecf2"),
    "node": ("#222733", "#ffffff"),
    "line": ("#2c323e", "#d5dae3"),
    "edge": ("#6b7486", "#8790a0"),
    "text": ("#e3e7ee", "#1b2130"),
    "dim": ("#939cad", "#596274"),
    "disabled": ("#5a6272", "#a2a9b6"),
    "accent": ("#5aa2ff", "#1460cc"),
    "on_accent": ("#0d1420", "#ffffff"),
    "ticked": ("#2f7de1", "#1460cc"),
    "selection": ("#243650", "#dbe8fc"),
    "done": ("#4cc38a", "#14753f"),
    "changed": ("#f0b429", "#8f5a00"),
    "failed": ("#f2665e", "#c2271f"),
    "branch": ("#b48cff", "#7438d4"),
    "teal": ("#45c4d4", "#0a7180"),
    "pink": ("#f08cc0", "#b32d78"),
}
SERIES = ("accent", "branch", "teal", "pink", "changed", "done")

_FILES = Path(str(resources.files("stepscope_resources")))
APP_ICON_FILE = _FILES / "icon.svg"
_STYLE = Template("""
QMainWindow::separator, QSplitter::handle { background: $line; width: 1px; height: 1px; }
QMainWindow::separator:hover, QSplitter::handle:hover { background: $accent; }
QMenuBar { background: $panel; color: $text; padding: 2px 4px 0; }
QMenuBar::item { padding: 4px 9px; border-radius: 4px; }
QMenuBar::item:selected, QMenu::item:selected { background: $selection; }
QMenu { background: $panel; border: 1px solid $line; padding: 4px; }
QMenu::item { padding: 5px 24px 5px 10px; border-radius: 4px; }
QMenu::item:disabled { color: $disabled; }
QMenu::separator { height: 1px; background: $line; margin: 4px 6px; }
QToolBar { background: $panel; border: 0; border-bottom: 1px solid $line; padding: 5px 8px 7px; spacing: 6px; }
QStatusBar { background: $panel; border-top: 1px solid $line; }
QWidget[ruled="true"] { border-top: 1px solid $edge; }
QWidget[card="true"] { background: $panel; border: 1px solid $line; border-radius: 8px; }
QStatusBar::item { border: 0; }
QToolTip { background: $raised; color: $text; border: 1px solid $line; padding: 4px; }
QPushButton, QToolButton { background: $raised; color: $text; border: 1px solid $line; border-radius: 6px; }
QPushButton { padding: 5px 12px; }
QPushButton[small="true"] { padding: 0; }
QPushButton[suspended="true"] { color: $accent; border-color: $accent; }
QToolButton { padding: 4px 7px; }
QToolButton[narrow="true"] { padding: 4px 1px; }
QToolButton::menu-indicator { image: none; }
QPushButton:hover, QToolButton:hover { border-color: $edge; }
QPushButton:pressed, QToolButton:pressed, QToolButton:checked { background: $selection; }
QPushButton[primary="true"], QToolButton[primary="true"] { background: $accent; color: $on_accent; }
QPushButton:focus, QToolButton:focus { border-color: $text; }
QPushButton:disabled, QToolButton:disabled { background: $raised; color: $disabled; }
QToolButton[unavailable="true"] { color: $disabled; }
QPushButton[choice="true"] { background: $panel; border-color: $pink; }
QPushButton[choice="true"]:hover, QPushButton[choice="true"]:focus { background: $selection; }
QPushButton[chosen="done"] { color: $done; border-color: $done; }
QPushButton[chosen="changed"] { color: $changed; border-color: $changed; }
QPushButton[chosen="failed"] { color: $failed; border-color: $failed; }
QPushButton[chosen="accent"] { color: $accent; border-color: $accent; }
QPushButton[chosen]:focus { border-color: $text; }
QPushButton[segment] { padding: 3px 12px; }
QPushButton[segment="other"] { background: transparent; border-color: transparent; color: $dim; }
QPushButton[segment="other"]:hover { color: $text; border-color: transparent; }
QPushButton[segment="current"] { background: $selection; border-color: transparent; }
QPushButton[segment]:focus { border-color: $accent; }
QPushButton[link] { background: transparent; border-color: transparent; color: $accent; padding: 1px 4px; }
QPushButton[link="plain"] { padding: 1px 0; }
QPushButton[link="other"] { color: $dim; }
QPushButton[link="current"] { background: $selection; }
QPushButton[link]:hover, QPushButton[link]:focus { border-color: $edge; }
QPushButton[waiting] { color: $changed; border-color: $changed; border-radius: 8px; padding: 2px 8px; }
QPushButton[waiting]:hover, QPushButton[waiting]:focus { background: $selection; border-color: $text; }
QToolButton[flat="true"] { background: transparent; padding: 2px; }
QToolButton[flat="true"]:!hover:!focus { border-color: transparent; }
QLineEdit, QPlainTextEdit { background: $background; border: 1px solid $line; border-radius: 5px; }
QLineEdit, QPlainTextEdit { selection-background-color: $accent; selection-color: $on_accent; }
QLineEdit { padding: 4px 6px; }
QLineEdit:focus, QPlainTextEdit:focus { border-color: $accent; }
QLineEdit[wrong="true"], QPlainTextEdit[wrong="true"] { border-color: $failed; }
QPlainTextEdit[bare="true"] { background: transparent; border: 0; }
*[page="true"] { background: $panel; border: 1px solid $line; border-radius: 8px; }
*[page="true"]:focus { border-color: $accent; }
*[page="true"][wrong="true"] { border-color: $failed; }
QComboBox[wrong="true"] { border-color: $failed; }
QComboBox { background: $raised; border: 1px solid transparent; border-radius: 5px; padding: 4px 8px; }
QComboBox:editable { background: $background; border-color: $line; }
QComboBox:hover { border-color: $edge; }
QComboBox:focus { border-color: $accent; }
QComboBox::drop-down { border: 0; width: 22px; }
QComboBox::down-arrow { image: url("$files/chevron.svg"); width: 12px; height: 12px; }
QComboBox QAbstractItemView { background: $panel; border: 1px solid $line; selection-background-color: $selection; }
QRadioButton::indicator { width: 14px; height: 14px; border: 1px solid $edge; border-radius: 8px; }
QRadioButton::indicator:checked { background: $ticked; border-color: $ticked; image: url("$files/tick.svg"); }
QRadioButton::indicator:focus { width: 12px; height: 12px; border: 2px solid $text; }
QCheckBox, QRadioButton { spacing: 7px; padding: 3px 0; outline: 0; }
QCheckBox::indicator { width: 14px; height: 14px; border: 1px solid $edge; border-radius: 4px; }
QCheckBox::indicator:checked { background: $ticked; border-color: $ticked; image: url("$files/tick.svg"); }
QCheckBox::indicator:focus { width: 12px; height: 12px; border: 2px solid $text; }
QTabWidget::pane { border: 0; }
QTabBar { qproperty-drawBase: 0; }
QTabBar::tab { color: $dim; padding: 8px 2px 6px; margin: 0 5px 0 11px; border-bottom: 2px solid transparent; }
QTabBar QToolButton { padding: 0; border-radius: 0; }
QTabBar::tab:hover { color: $text; }
QTabBar::tab:selected { color: $text; border-bottom-color: $accent; }
QTabBar::tab:selected:focus { background: $selection; }
QTableView, QListWidget { background: $panel; border: 1px solid transparent; outline: 0; }
QTableView:focus, QListWidget:focus { border-color: $line; }
QHeaderView::section { background: $panel; color: $dim; border: 0; border-bottom: 1px solid $line; padding: 3px 8px; }
QDialogButtonBox { dialogbuttonbox-buttons-have-icons: 0; }
QWidget[rule="true"] { background: $line; }
QTextEdit[fitted="true"] { background: transparent; border: 1px solid transparent; border-radius: 3px; }
QTextEdit[fitted="true"]:focus { border-color: $edge; }
QGraphicsView { border: 0; }
QScrollArea { border: 0; background: transparent; }
QScrollArea[shows_focus="true"] { border: 1px solid transparent; }
QScrollArea[shows_focus="true"]:focus { border-color: $edge; }
QScrollBar { background: transparent; }
QScrollBar:vertical { width: 10px; }
QScrollBar:horizontal { height: 10px; }
QScrollBar::handle { background: $disabled; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 24px; }
QAbstractScrollArea::corner { background: transparent; border: 0; }
QScrollBar::add-line, QScrollBar::sub-line { width: 0; height: 0; }
QScrollBar::add-page, QScrollBar::sub-page { background: transparent; }
QProgressBar { background: $line; border: 0; }
QProgressBar::chunk { background: $accent; }
QSlider::groove:horizontal { height: 4px; background: $line; border-radius: 2px; }
QSlider[filled="true"]::sub-page:horizontal { background: $accent; border-radius: 2px; }
QSlider::handle:horizontal { width: 12px; margin: -4px 0; border-radius: 6px; background: $dim; }
QSlider::handle:horizontal:focus, QSlider::handle:horizontal:hover { background: $accent; }
QLabel[tone="dim"] { color: $dim; }
QLabel[tone="failed"] { color: $failed; }
QLabel[tone="changed"] { color: $changed; }
QLabel[tone="done"] { color: $done; }
QLabel[tone="teal"] { color: $teal; }
QLabel[tone="pink"] { color: $pink; }
QLabel[tone="accent"] { color: $accent; }
""")

_LARGE_TYPE = 1.3

_current = 0
_magnification = 1.0


def name() -> str:
    return THEMES[_current]


def colour(role: str, alpha: float = 1.0) -> QColor:
    """Colours and fonts are shared, as making them is much of the cost of painting. Copy one to change it."""
    return _colour(_COLOURS[role][_current], alpha)


@cache
def _colour(code: str, alpha: float) -> QColor:
    result = QColor(code)
    result.setAlphaF(alpha)
    return result


def tint(role: str, strength: float = 0.14, over: str = "panel") -> QColor:
    """A colour mixed into a background colour, and so opaque."""
    return _tint(_COLOURS[role][_current], strength, _COLOURS[over][_current])


@cache
def _tint(code: str, strength: float, under: str) -> QColor:
    top = QColor(code)
    base = QColor(under)
    channels = ((top.red(), base.red()), (top.green(), base.green()), (top.blue(), base.blue()))
    return QColor(*(round(a * strength + b * (1 - strength)) for a, b in channels))


def series(index: int) -> str:
    return SERIES[index % len(SERIES)]


def icon(name: str, role: str = "text") -> QIcon:
    return codicon(name, _COLOURS[role][_current], _COLOURS["disabled"][_current])


def app_icon() -> QIcon:
    return QIcon(str(APP_ICON_FILE))


def font(scale: float = 1.0, *, bold: bool = False, mono: bool = False) -> QFont:
    return _font(round(scale, 2), bold, mono)


def scene_font(scale: float = 1.0, *, bold: bool = False, mono: bool = False) -> QFont:
    """For the graph, whose text must fit its boxes, and grows by zoom instead."""
    return _font(round(scale, 2) / _magnification, bold, mono)


def magnification() -> float:
    return _magnification


def use_large_type(app: QApplication, is_large: bool) -> None:
    global _magnification
    old = _magnification
    _magnification = _LARGE_TYPE if is_large else 1.0
    if old == _magnification:
        return

    def resized(font: QFont) -> QFont:
        font.setPointSizeF(round(font.pointSizeF() * _magnification / old, 4))
        return font

    # Under a style sheet no widget follows the application's font, so each is told.
    wanted = [(widget, resized(widget.font())) for widget in app.allWidgets()]
    app.setFont(resized(app.font()))
    _font.cache_clear()
    for widget, each in wanted:
        change_font(widget, each)


def change_font(widget: QWidget, new: QFont) -> None:
    widget.setFont(new)
    widget.setProperty("_q_styleSheetWidgetFont", new)  # which Qt goes back to whenever it restyles the widget


@cache
def _font(scale: float, bold: bool, mono: bool) -> QFont:
    result = QFont(QApplication.font())
    if mono:
        fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        result.setFamilies(["JetBrains Mono", "Cascadia Mono", "Menlo", "DejaVu Sans Mono", fixed])
        # Ligatures would show the user's text as other characters.
        result.setFeature(QFont.Tag("calt"), 0)
    result.setPointSizeF(result.pointSizeF() * scale * (0.94 if mono else 1))
    result.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return result


def apply(app: QApplication, theme: str) -> None:
    global _current
    _current = THEMES.index(theme) if theme in THEMES else 0
    if not app.styleSheet():
        app.setStyle("Fusion")
        base = app.font()
        base.setFamilies(["Inter", base.family()])
        base.setPointSizeF(max(base.pointSizeF(), 9.5))
        app.setFont(base)
        _font.cache_clear()
    role = QPalette.ColorRole
    palette = QPalette(colour("raised"), colour("panel"))
    for roles, name in (
        ((role.Base, role.AlternateBase), "background"),
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText, role.ToolTipText), "text"),
        ((role.PlaceholderText,), "dim"),
        ((role.Highlight,), "selection"),
        ((role.Link, role.Accent), "accent"),
    ):
        for each in roles:
            palette.setColor(each, colour(name))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, colour("disabled"))
    app.setPalette(palette)
    style = _STYLE.substitute({name: pair[_current] for name, pair in _COLOURS.items()}, files=_FILES.as_posix())
    if style != app.styleSheet():
        app.setStyleSheet(style)
