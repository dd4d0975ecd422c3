"""The buttons and the overview of a graph, and the places that they can have."""

from typing import Literal

from PySide6.QtCore import QMargins, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from stepscope_gui.canvas.overview import Overview
from stepscope_gui.canvas.scene import GraphScene
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import button, restyle
from stepscope_gui.widgets.painting import text_width

ControlsPlace = Literal["bottom corner", "top corner", "band", "strip"]
"""Over an empty corner at the right, in a band under the viewport, or in a strip beside it."""

CORNERS: tuple[ControlsPlace, ...] = ("bottom corner", "top corner")

_GAP = 5
_LOWEST_OVERVIEW = 20
_USUAL_OVERVIEW = 36
_HIGHEST_OVERVIEW = 170
_TYPE_SCALE = 0.86


class ViewControls(QWidget):
    """The controls of a GraphView: a row of buttons in a corner, or a band or a strip with the overview too."""

    fit_asked = Signal()
    follow_asked = Signal()

    def __init__(self, view: QWidget, graph: GraphScene) -> None:
        super().__init__(view)
        self._view = view
        self._graph = graph
        self._place: ControlsPlace = "bottom corner"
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

    def margins(self, place: ControlsPlace) -> QMargins:
        """What they take from the viewport there."""
        size = self._sizes()[-1]
        if place == "band":
            return QMargins(0, 0, 0, 2 * size.height() + 3 * _GAP)
        return QMargins(0, 0, size.width() + 2 * _GAP if place == "strip" else 0, 0)

    def area(self, place: ControlsPlace, view: QSize) -> QRect:
        """Where they lie in a view of that size."""
        if place == "band":
            size = QSize(view.width(), self.margins(place).bottom())
        elif place == "strip":
            size = QSize(self.margins(place).right(), view.height())
        else:
            buttons = self._sizes()
            size = QSize(sum(each.width() + _GAP for each in buttons) + _GAP, buttons[0].height() + 2 * _GAP)
        top = 0 if place == "top corner" else view.height() - size.height()
        return QRect(QPoint(view.width() - size.width(), top), size)

    def show_view(self, zoom: float, seen: QRectF, place: ControlsPlace) -> None:
        self.setVisible(bool(self._graph.nodes))
        self._place = place
        self._hides_some = place not in CORNERS and not seen.contains(self._graph.bounds)
        self.fit_button.setText("Fit" if self.can_follow else f"Fit · {zoom:.0%}")
        self.follow_button.setText(f"{'Following' if self.is_following else 'Follow'} · {zoom:.0%}")
        self.follow_button.setVisible(self.can_follow)
        restyle(self.follow_button, "suspended", not self.is_following)
        self.setGeometry(self.area(place, self._view.size()))
        self._place_buttons()
        self.overview.setGeometry(self._overview_area())
        self.overview.setVisible(self._hides_some and self.overview.height() >= _LOWEST_OVERVIEW)
        self.overview.show_seen(seen)
        self.update()

    def _place_buttons(self) -> None:
        """From the bottom right: in a row in a corner, and otherwise in a column."""
        is_row = self._place in CORNERS
        sizes = self._sizes()
        corner = self.rect().bottomRight() - QPoint(_GAP, _GAP)
        for each, size in reversed(list(zip((self.fit_button, self.follow_button), sizes, strict=False))):
            area = QRect(QPoint(), size if is_row else sizes[-1])
            area.moveBottomRight(corner)
            each.setGeometry(area)
            if each.font() != theme.font(_TYPE_SCALE):
                theme.change_font(each, theme.font(_TYPE_SCALE))
            corner -= QPoint(area.width() + _GAP, 0) if is_row else QPoint(0, area.height() + _GAP)

    def _overview_area(self) -> QRect:
        """Left of the buttons in a band, and above them in a strip."""
        buttons = self.fit_button.geometry()
        if self._place == "band":
            return QRect(_GAP, _GAP, buttons.left() - 2 * _GAP, self.height() - 2 * _GAP)
        height = max(self.overview.height_for(buttons.width()), _USUAL_OVERVIEW)
        height = min(height, _HIGHEST_OVERVIEW, buttons.top() - 2 * _GAP)
        return QRect(_GAP, buttons.top() - _GAP - height, buttons.width(), height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._place in CORNERS:
            return
        painter = QPainter(self)
        painter.fillRect(self.rect(), theme.colour("background"))
        if self._hides_some and self._place == "strip":
            painter.fillRect(0, 0, 1, self.height(), theme.colour("line"))
