"""The plan at the selected checkpoint, as a checklist, with what this step changed marked."""

from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from stepscope.debug.agents.plans import CheckItem, checklist_of, plans
from stepscope.debug.navigation.selection import Selection
from stepscope.history.document import CheckpointData
from stepscope.values.display import shorten
from stepscope_gui.shell.session import Session
from stepscope_gui.viewers.viewer import show_in_full
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import ElidedLabel, column
from stepscope_gui.widgets.chooser import Chooser
from stepscope_gui.widgets.painting import RIGHT, draw_text, text_width
from stepscope_gui.widgets.pane import CheckpointPane
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

_LOOKS = {
    "done": ("pass-filled", "done"),
    "running": ("play-circle", "accent"),
    "failed": ("error", "failed"),
    "skipped": ("circle-slash", "dim"),
}
_PENDING = "circle-large", "dim"
_ICON = 15


class _PlanRow(NamedTuple):
    subject: CheckItem
    is_current: bool
    tint: str

    @property
    def cells(self) -> list[Cell]:
        item = self.subject
        return [Cell("next" if self.is_next else item.status), Cell(item.title), Cell(item.note)]

    @property
    def is_next(self) -> bool:
        return self.is_current and self.subject.status == "pending"

    @property
    def hint(self) -> str:
        return _in_full(self.subject)


def _in_full(item: CheckItem) -> str:
    if item.note:
        return f"{item.title}\n{item.status}: {item.note}"
    return f"{item.title}\n{item.status}"


class _PlanDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: _PlanRow, number: int) -> None:
        item = row.subject
        area = area.adjusted(12, 0, -12, 0)
        icon, role = _LOOKS.get(item.status, _PENDING)
        if row.is_current:
            role = "accent"
        theme.icon(icon, role).paint(painter, round(area.left()), round(area.center().y() - _ICON / 2), _ICON, _ICON)
        area.setLeft(area.left() + _ICON + 8)
        font = theme.font(bold=row.is_current)
        small = theme.font(0.9)
        remark = item.note
        if row.is_next:
            remark = "next"
        elif not remark and item.status not in ("done", "pending"):
            remark = item.status
        if remark:
            room = area.adjusted(min(text_width(item.title, font) + 12, area.width() * 0.65), 0, 0, 0)
            tone = "dim" if item.status == "done" else role
            area.setRight(area.right() - 8 - draw_text(painter, room, remark, tone, small, RIGHT))
        draw_text(painter, area, item.title, "dim" if item.status == "skipped" else "text", font)


class PlanPane(CheckpointPane):
    """The pane that shows an agent's plan as a checklist."""

    title = "Plan"
    empty_text = "There is no plan at this step. Select a later one."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chooser = Chooser("Plan", self.force_refresh)
        self.goal = ElidedLabel(bold=True)
        self.progress = ElidedLabel("", "dim")
        self.table = Table("Steps of the plan")
        self.table.setItemDelegate(_PlanDelegate(self.table))
        self.table.row_activated.connect(
            lambda item: show_in_full(self, self.session, "Step of the plan", _in_full(item))
        )
        head = column(self.chooser.box, self.goal, self.progress, margins=(12, 6, 12, 0), gap=2)
        self.set_content(column(head, self.table, gap=4), self.table)

    def reset(self) -> None:
        self.chooser.forget()
        self.table.set_rows([])

    def show_checkpoint(self, selection: Selection, checkpoint: CheckpointData) -> str | None:
        found = {each.name: each.tree for each in plans(checkpoint)}
        if not found:
            return self.empty_text
        parent = selection.parent()
        before = {each.name: each.tree for each in plans(parent)} if parent else {}
        usual = next((name for name in found if found[name] != before.get(name)), next(iter(found)))
        name = self.chooser.offer(list(found), usual)
        self.chooser.box.setVisible(len(found) > 1)
        plan = checklist_of(found[name])
        old = checklist_of(before[name]).items if name in before else plan.items
        current = plan.current
        self.goal.setText(_one_line(plan.goal))
        self.progress.setText(" · ".join(filter(None, (plan.progress, _one_line(plan.summary)))))
        self.table.set_rows(
            [
                _PlanRow(item, i == current, "" if old[i : i + 1] == [item] else "changed")
                for i, item in enumerate(plan.items)
            ]
        )
        self.table.set_current_row(None)
        if plan.items:
            self.table.bring_into_view(len(plan.items) - 1 if current is None else current)
        return None


def _one_line(text: str) -> str:
    return " ".join(shorten(text, 1000).split())
