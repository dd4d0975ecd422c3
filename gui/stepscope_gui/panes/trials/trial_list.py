"""The trials of the viewed history, under the checkpoint list."""

from typing import Any, NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from stepscope.debug.trials import results
from stepscope.errors import StepscopeError
from stepscope.history.trials import Trial
from stepscope.values.display import counted
from stepscope_gui.panes.trials.results_dialog import show_results
from stepscope_gui.panes.trials.running import RunningTrials
from stepscope_gui.panes.trials.trial_view import role_of
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import draw_badge, draw_text
from stepscope_gui.widgets.table import Cell, RowDelegate, Table

_MOST_ROWS_IN_VIEW = 7


class _TrialRow(NamedTuple):
    """A trial, or without a subject, the heading of those from one checkpoint."""

    subject: Any
    title: str
    badge: str = ""
    role: str = "branch"
    hint: str = ""
    tint: str = ""

    @property
    def cells(self) -> list[Cell]:
        return [Cell(self.title), Cell(self.badge)]


class _TrialDelegate(RowDelegate):
    def paint_row(self, painter: QPainter, area: QRectF, row: _TrialRow, number: int) -> None:
        line = area.adjusted(12, 0, -10, 0)
        if row.subject is None:
            draw_text(painter, line, row.title, row.role, theme.font(0.88, bold=True))
            return
        line.setRight(line.right() - 6 - draw_badge(painter, line, row.badge, row.role))
        draw_text(painter, line, row.title, "text", theme.font())


class TrialList(Table):
    """The list of the viewed history's trials, which is hidden while there are none. A row opens its results."""

    def __init__(self, session: Session) -> None:
        super().__init__("Trials")
        self._session = session
        self._rows: list[_TrialRow] = []
        self.setItemDelegate(_TrialDelegate(self))
        self.set_row_height(1.8)
        self.hide()
        self.clicked.connect(lambda: self._open(self.subject))
        self.row_activated.connect(self._open)
        session.changed.connect(self._refresh)
        session.restyled.connect(self._fit)

    def _refresh(self) -> None:
        selection = self._session.selection
        try:
            trials = selection.catalog.trials(selection.tree.root) if selection else []
            rows = _rows_of(trials, RunningTrials.of(self._session).ids)
        except StepscopeError as error:
            rows = [_TrialRow(None, "The trials cannot be read", role="failed", hint=str(error))]
        if rows != self._rows:
            has_grown = len(rows) > len(self._rows)
            self._rows = rows
            self.set_rows(rows)
            self._fit()
            self.setVisible(bool(rows))
            if has_grown:
                self.bring_into_view(len(rows) - 1)

    def _fit(self) -> None:
        count = min(len(self._rows), _MOST_ROWS_IN_VIEW)
        self.setFixedHeight(count * self.verticalHeader().defaultSectionSize() + 8)

    def _open(self, trial: str | None) -> None:
        selection = self._session.selection
        if trial is not None and selection is not None:
            show_results(self, self._session, selection.tree.root, trial)


def _rows_of(trials: list[Trial], running: frozenset[str]) -> list[_TrialRow]:
    """The checkpoint that was tried last comes last."""
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        checkpoint = trial.settings.checkpoint
        groups[checkpoint] = [*groups.pop(checkpoint, ()), trial]
    rows = []
    for group in groups.values():
        heading = f"Trial from step {group[0].record.step}"
        if len({trial.settings.times for trial in group}) == 1:
            heading += f" · {counted(group[0].settings.times, 'run')}{' each' if len(group) > 1 else ''}"
        rows.append(_TrialRow(None, heading))
        rows += [_row_of(trial, is_running=trial.id in running) for trial in group]
    return rows


def _row_of(trial: Trial, *, is_running: bool) -> _TrialRow:
    label = results.label_of(trial)
    hint = f"{label}\n{trial.settings.expect}\n{results.counts_text(trial)}"
    if is_running:
        return _TrialRow(trial.id, label, f"{len(trial.forks):,} of {trial.settings.times:,} run…", "accent", hint)
    return _TrialRow(trial.id, label, results.score_text(trial), role_of(trial), hint)
