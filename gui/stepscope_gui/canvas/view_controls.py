"""The buttons and the overview at the right of a graph."""

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stepscope_gui.canvas.overview import Overview
from stepscope_gui.canvas.scene import GraphScene
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import button, restyle
from stepscope_gui.widgets.painting import text_width

_GAP = 5
_LOWEST_OVERVIEW = 20
_USUAL_OVERVIEW = 36
_HIGHEST_OVERVIEW = 170
_TYPE_SCALE = 0.86


class ViewControls(QWidget):
    """The controls of a GraphView: a row of buttons in its corner, or a strip at its side with the overview too."""

    fit_asked = Signal()
    follow_asked = Signal()

    def __init__(self, view: QWidget, graph: GraphScene) -> None:
        super().__init__(view)
        self._view = view
        self._graph = graph
        self._has_strip = False
        self._hides_some = False
        self.can_follow = False
        self.is_following = False
        self.overview = Overview(self, graph)
        self.fit_button = button("Fit", self.fit_asked.emit, hint="Fit the whole graph in view (Ctrl+0)")
        hint = "Keep the selected step in view, at a size that can be read (Ctrl+Alt+0)"
        self.follow_button = button("Follow", self.follow_asked.emit, hint=hint)
        for each in (self.fit_button, self.follow_button):
            each.setParent(self)
            each.setProperty("small", True)
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.hide()

    def _button_size(self, text: str) -> QSize:
        return QSize(round(text_width(text, theme.font(_TYPE_SCALE))) + 12, round(22 * theme.magnification()))

    def _sizes(self) -> list[QSize]:
        """Of the buttons, which do not change with what they say."""
        if self.can_follow:
            return [self._button_size(" Fit "), self._button_size("Following · 100%")]
        return [self._button_size("    Fit · 100%    ")]

    def strip_width(self) -> int:
        return self._sizes()[-1].width() + 2 * _GAP

    def corner_size(self) -> QSize:
        sizes = self._sizes()
        return QSize(sum(size.width() + _GAP for size in sizes) + _GAP, sizes[0].height() + 2 * _GAP)

    def show_view(self, zoom: float, seen: QRectF, *, has_strip: bool) -> None:
        self.setVisible(bool(self._graph.nodes))
        self._has_strip = has_strip
        self._hides_some = has_strip and not seen.contains(self._graph.bounds)
        self.fit_button.setText("Fit" if self.can_follow else f"Fit · {zoom:.0%}")
        self.follow_button.setText(f"{'Following' if self.is_following else 'Follow'} · {zoom:.0%}")
        self.follow_button.setVisible(self.can_follow)
        restyle(self.follow_button, "suspended", not self.is_following)
        size = QSize(self.strip_width(), self._view.height()) if has_strip else self.corner_size()
        self.setGeometry(QRect(QPoint(self._view.width() - size.width(), self._view.height() - size.height()), size))
        top = self._place_buttons()
        width = size.width() - 2 * _GAP
        height = min(max(self.overview.height_for(width), _USUAL_OVERVIEW), _HIGHEST_OVERVIEW, top - 2 * _GAP)
        self.overview.setGeometry(_GAP, top - _GAP - height, width, height)
        self.overview.setVisible(self._hides_some and height >= _LOWEST_OVERVIEW)
        self.overview.show_seen(seen)
        self.update()

    def _place_buttons(self) -> int:
        """From the bottom right corner, upwards in a strip and otherwise to the left. Returns their top."""
        corner = self.rect().bottomRight() - QPoint(_GAP, _GAP)
        area = QRect()
        for each, size in reversed(list(zip((self.fit_button, self.follow_button), self._sizes(), strict=False))):
            area = QRect(QPoint(), QSize(self.width() - 2 * _GAP, size.height()) if self._has_strip else size)
            area.moveBottomRight(corner)
            each.setGeometry(area)
            if each.font() != theme.font(_TYPE_SCALE):
                theme.change_font(each, theme.font(_TYPE_SCALE))
            corner -= QPoint(0, area.height() + _GAP) if self._has_strip else QPoint(area.width() + _GAP, 0)
        return area.top()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._has_strip:
            painter = QPainter(self)
            painter.fillRect(self.rect(), theme.colour("background"))
            if self._hides_some:
                painter.fillRect(0, 0, 1, self.height(), theme.colour("line"))
