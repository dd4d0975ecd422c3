"""The page that shows a picture. Only raster formats are read, so nothing in one is fetched or run."""

from PySide6.QtCore import QBuffer, QByteArray, QRect, QSize, Qt
from PySide6.QtGui import QImage, QImageReader, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QScrollArea, QWidget

from stepscope.debug.viewers.content import Content
from stepscope.errors import StepscopeError
from stepscope.values.paths import format_steps
from stepscope.values.pictures import picture_bytes, picture_header
from stepscope.values.tree import Tree
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.page import Page, ViewedValue
from stepscope_gui.viewers.saving import ask_to_save
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import STRETCH, Label, button, column, combo, named, row

MOST_PIXELS = 50_000_000


def read_picture(data: bytes, format: str) -> QImage:
    buffer = QBuffer()
    buffer.setData(QByteArray(data))
    reader = QImageReader(buffer, QByteArray(format.encode()))
    reader.setAutoDetectImageFormat(False)
    reader.setAutoTransform(True)
    size = reader.size()
    if size.width() * size.height() > MOST_PIXELS:
        raise StepscopeError(f"it has {size.width():,} × {size.height():,} pixels, and the limit is {MOST_PIXELS:,}")
    image = reader.read()
    if image.isNull():
        raise StepscopeError(reader.errorString())
    return image


class _Picture(QWidget):
    """A picture in the middle of the widget, made smaller if it does not fit."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self._fitted = QImage()

    def show_image(self, image: QImage) -> None:
        self.image = self._fitted = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        size = self.image.size().scaled(self.size().boundedTo(self.image.size()), Qt.AspectRatioMode.KeepAspectRatio)
        size = size.expandedTo(QSize(1, 1))
        pixels = (size * self.devicePixelRatioF()).boundedTo(self.image.size())
        if self._fitted.size() != pixels:
            self._fitted = self.image.scaled(pixels, mode=Qt.TransformationMode.SmoothTransformation)
        area = QRect(0, 0, size.width(), size.height())
        area.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.fillRect(area, theme.colour("edge"))  # a middle grey, on which both black and white lines show
            painter.drawImage(area, self._fitted)


class PicturePage(Page):
    """One of the pictures that a value holds, which can be saved."""

    is_searchable = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.picture = named(_Picture(), "Picture")
        self.choice = combo("Which picture")
        self.about = Label("", "dim")
        self.problem = Label("", "failed", wrap=True)
        self.actual_size = QCheckBox("Actual size")
        self._pictures: list[Tree] = []
        self._data = b""
        self._file_name = ""
        self._saving = button("Save picture…", lambda: ask_to_save(self, self._file_name, self._data))
        self._saving.setProperty("link", True)
        area = named(QScrollArea(widgetResizable=True), "Picture")
        area.setWidget(self.picture)
        self.picture.setAutoFillBackground(False)
        area.viewport().setAutoFillBackground(False)
        foot = row(self.choice, self.about, STRETCH, self.actual_size, self._saving, gap=10)
        self.setLayout(column(self.problem, area, foot, margins=(12, 4, 8, 4), gap=4))
        self.setFocusProxy(area)
        self.choice.activated.connect(self._show_chosen)
        self.actual_size.toggled.connect(self._resize_picture)

    def show_content(self, content: Content, subject: ViewedValue) -> None:
        chosen = self.choice.currentText()
        self._pictures = list(content.pictures.values())
        self.choice.clear()
        self.choice.addItems([format_steps(steps) for steps in content.pictures])
        self.choice.setCurrentIndex(max(self.choice.findText(chosen), 0))
        self.choice.setVisible(len(self._pictures) > 1)
        self._show_chosen()

    def _show_chosen(self) -> None:
        tree = self._pictures[self.choice.currentIndex()]
        header = picture_header(tree)
        assert header is not None
        self._data = b""
        self._file_name = f"picture.{header.format.lower()}"
        try:
            self._data = picture_bytes(tree)
            image = read_picture(self._data, header.format.lower())
        except (StepscopeError, ValueError) as error:
            image = QImage()
            self.problem.show_text(f"The picture cannot be shown: {error}.")
        else:
            self.problem.show_text("")
        self.about.setText("" if image.isNull() else f"{header.format}, {image.width():,} × {image.height():,}")
        self._saving.setEnabled(bool(self._data))
        self.picture.show_image(image)
        self._resize_picture()

    def _resize_picture(self) -> None:
        self.picture.setMinimumSize(self.picture.image.size() if self.actual_size.isChecked() else QSize(0, 0))
