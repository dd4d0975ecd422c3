"""The plots: values in state across branches, handlers' durations, the size of checkpoints, and tokens."""

from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from stepscope.debug.agents.calls import AgentCallHistory
from stepscope.debug.navigation.selection import Selection
from stepscope.debug.queries.summaries import duration
from stepscope.debug.queries.traces import plottable, sizes_by_path
from stepscope.history.document import CheckpointData
from stepscope.history.value_paths import ValuePath
from stepscope.values.display import size_text
from stepscope_gui.panes.timeline.curves import last_step_of, value_curves, value_now
from stepscope_gui.panes.timeline.legend import Legend
from stepscope_gui.panes.timeline.step_plot import Curve, StepPlot, series_along
from stepscope_gui.panes.timeline.trace_cache import Plotted, TraceCache
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.basics import boxed, column, combo, row
from stepscope_gui.widgets.table import Cell, LazyRows, Row, Table

_MODES = ("Values in state", "Handler durations", "Checkpoint size", "Tokens")
_MOST_CURVES = len(theme.SERIES)
_MOST_ROWS = 200


class PlotsView(QWidget):
    """The content of the Plots pane: a list of series beside their plot."""

    def __init__(self, session: Session, traces: TraceCache) -> None:
        super().__init__()
        self._session = session
        self._traces = traces
        self.mode = combo("What to plot")
        self.mode.addItems(_MODES)
        self.table = Table("Series", (0, 8))
        self.plot = StepPlot(session, "Plot")
        self.legend = Legend()
        self.plot.getAxis("left").setWidth(60)
        side = boxed(column(row(self.mode, margins=(12, 0, 4, 0)), self.table, gap=2))
        side.setFixedWidth(250)
        self.setLayout(
            row(side, column(row(self.legend, margins=(12, 0, 0, 0)), self.plot, gap=0), margins=(0, 6, 8, 2), gap=0)
        )
        self.setFocusProxy(self.mode)
        self.mode.currentIndexChanged.connect(lambda: session.note_change())
        self.plot.plotItem.vb.sigRangeChangedManually.connect(lambda: session.note_change())
        self.table.clicked.connect(lambda: self._toggle(self.table.subject))
        self.table.row_activated.connect(self._toggle_by_key)
        session.plot_asked.connect(lambda: self.mode.setCurrentIndex(0))

    def zoom(self) -> object:
        return tuple(self.plot.viewRange()[0]), self.mode.currentIndex()

    def _toggle_by_key(self, subject: Plotted | None) -> None:
        if not QGuiApplication.mouseButtons():  # a double click has toggled it already, with its first click
            self._toggle(subject)

    def _toggle(self, subject: Plotted | None) -> None:
        selection = self._session.selection
        if selection is not None and subject is not None and self.mode.currentIndex() == 0:
            plotted = self._traces.plotted(selection)
            if subject in plotted:
                self._traces.choose([each for each in plotted if each != subject])
            else:
                self._traces.choose([*plotted, subject])
        elif isinstance(subject, ValuePath) and subject.steps:
            self._session.why_asked.emit(subject)

    def show_view(self, selection: Selection) -> None:
        mode = self.mode.currentIndex()
        self.plot.show_position(selection, last_step_of(selection, overlaid=mode == 0))
        if selection.checkpoint_data is not None:
            show = (self._show_values, self._show_durations, self._show_sizes, self._show_tokens)[mode]
            show(selection, selection.checkpoint_data)

    def _show_values(self, selection: Selection, checkpoint: CheckpointData) -> None:
        curves, legend = value_curves(self._traces, selection, overlaid=True)
        plotted = self._traces.plotted(selection)
        roles = {subject: role for subject, (_, role) in zip(plotted, legend, strict=False)}
        watches = self._session.debugger.watches.expressions if self._session.debugger else ()
        found = plottable(checkpoint, names=self._traces.names(selection))
        subjects = list({str(each): each for each in (*watches, *found, *plotted)}.values())

        def row_at(number: int) -> Row:
            subject = subjects[number]
            role = roles.get(subject, "dim")
            is_read = isinstance(subject, ValuePath) or subject in roles
            value = value_now(self._traces, selection, subject) if is_read else None
            name = Cell(
                f"{'☑' if subject in roles else '☐'} {subject}",
                role,
                True,
                names=[str(subject)] if isinstance(subject, ValuePath) else (),
            )
            return Row([name, Cell("" if value is None else f"{value:.7g}", role, True)], subject)

        self.table.set_rows(LazyRows(len(subjects), row_at))
        self.plot.show_curves(curves)
        branches = [(f"── {selection.catalog.branch_name(selection.segment)}", "text"), *legend[len(plotted) :]]
        if plotted:
            self.legend.show_entries(branches)
        else:
            self.legend.show_entries([("Tick a number on the left to plot it.", "dim")])

    def _show_durations(self, selection: Selection, checkpoint: CheckpointData) -> None:
        series = series_along(selection.line, lambda segment: self._traces.activity(selection, segment))
        if names := self._traces.names(selection):
            series = {path: points for path, points in series.items() if not names.is_passage(path)}
        slowest = sorted(series, key=lambda path: -series[path][1].sum())[:_MOST_ROWS]
        roles = {
            path: theme.series(index)
            for index, path in enumerate(each for each in series if each in slowest[:_MOST_CURVES])
        }
        rows = []
        for path in slowest:
            name = names.name(path) if names else path
            total = duration(series[path][1].sum() * 1000)
            rows.append(Row([Cell(name, roles.get(path, "dim"), names=[name]), Cell(total, "dim")]))
        self.table.set_rows(rows)
        self.plot.show_curves([Curve(*series[path], role) for path, role in roles.items()], as_points=True)
        self.legend.show_entries([("Milliseconds in each step. The list has each executor's total.", "dim")])

    def _show_sizes(self, selection: Selection, checkpoint: CheckpointData) -> None:
        sizes = sizes_by_path(checkpoint)
        heaviest = sorted(sizes, key=lambda value_path: -sizes[value_path])[:_MOST_ROWS]
        self.table.set_rows(
            [
                Row(
                    [
                        Cell(str(value_path), mono=True, names=[str(value_path)]),
                        Cell(size_text(sizes[value_path]), "dim"),
                    ],
                    value_path,
                )
                for value_path in heaviest
            ]
        )
        series = series_along(selection.line, lambda segment: self._traces.sizes(selection, segment))
        self.plot.show_curves([Curve(*each, "accent") for each in series.values()])
        self.legend.show_entries(
            [
                (f"{size_text(sum(sizes.values()))} at this step", "accent"),
                ("Bytes as JSON. Only changes are stored.", "dim"),
            ]
        )

    def _show_tokens(self, selection: Selection, checkpoint: CheckpointData) -> None:
        trace_of = partial(self._traces.agent_calls, selection)
        series = series_along(selection.line, trace_of)
        usage = AgentCallHistory(selection.line, selection.position, trace_of).usage
        roles = {"input": "accent", "output": "done"}
        rows = [
            Row([Cell(f"{name}{how}", role), Cell(f"{count:,}", "dim")])
            for how, tokens in (("", usage.spent), (", reused", usage.reused))
            for (name, role), count in zip(roles.items(), tokens, strict=True)
        ]
        self.table.set_rows(rows if series else [])
        self.plot.show_curves([Curve(*series[name], roles[name]) for name in series], as_points=True)
        remark = "No model call has a count."
        if series:
            remark = f"Tokens in each step; totals up to step {checkpoint.step}."
        self.legend.show_entries([*((name, roles[name]) for name in series), (remark, "dim")])
