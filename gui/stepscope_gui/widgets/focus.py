"""Tab goes through the window as it is read. Qt's own order is that in which the widgets were made."""

from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget


def _compare(a: QWidget, b: QWidget) -> int:
    is_beside = a.geometry().bottom() >= b.y() and b.geometry().bottom() >= a.y()
    if is_beside:
        return a.x() - b.x()
    return a.y() - b.y()


def _stops(holder: QWidget, current: QWidget | None) -> Iterator[QWidget]:
    children = (each for each in holder.children() if isinstance(each, QWidget) and not each.isWindow())
    for child in sorted(filter(QWidget.isVisible, children), key=cmp_to_key(_compare)):
        takes_tab = child.focusPolicy() & Qt.FocusPolicy.TabFocus and child.isEnabled() and child.focusProxy() is None
        if takes_tab or child is current:
            yield child
        yield from _stops(child, current)


def move_focus(window: QWidget, *, forward: bool) -> bool:
    current = window.focusWidget()
    stops = list(_stops(window, current))
    if not stops:
        return False
    reason = Qt.FocusReason.TabFocusReason
    if not forward:
        stops.reverse()
        reason = Qt.FocusReason.BacktabFocusReason
    if current in stops:
        stops[(stops.index(current) + 1) % len(stops)].setFocus(reason)
    else:
        stops[0].setFocus(reason)
    return True
