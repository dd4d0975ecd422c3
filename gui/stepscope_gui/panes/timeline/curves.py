"""The curves of values in state and of watches, with the other branches of the history overlaid."""

import math
from functools import partial

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.traces import measure
from stepscope.history.value_paths import ValuePath
from stepscope.values.parts import is_sequence
from stepscope_gui.panes.timeline.step_plot import Curve, Numbers, series_along
from stepscope_gui.panes.timeline.trace_cache import Plotted, TraceCache
from stepscope_gui.widgets import theme

MOST_OVERLAID = 3

_DASH_SIGNS = ("╌╌", "┈┈", "─·")
_FIRST_ROLE = 4


def _last_step(segment: Segment) -> int:
    record = segment.record
    if not segment.numbers:
        return record.step
    # A fork's first checkpoint is one step after its origin, but a new run's is the start itself.
    first_step = record.step if record.how == "start" else record.step + 1
    return first_step + segment.numbers[-1] - record.first


def last_step_of(selection: Selection, *, overlaid: bool) -> int:
    segments = selection.tree.segments if overlaid else [selection.segment]
    return max(map(_last_step, segments))


def value_now(traces: TraceCache, selection: Selection, plotted: Plotted) -> float | None:
    """At the selected checkpoint. That of a watch is read from its curve, as far as that has got."""
    if isinstance(plotted, ValuePath):
        return measure(plotted.value_in(selection.checkpoint_data)) if selection.checkpoint_data else None
    position = selection.position
    for segment, count in selection.line.segment_counts:
        if position < count:
            series = traces.watched(selection, plotted, segment).series.get(plotted)
            value = series.values[position] if series and position < len(series.values) else math.nan
            return None if math.isnan(value) else value
        position -= count
    return None


def _series_of(traces: TraceCache, selection: Selection, segment: Segment) -> dict[str, tuple[Numbers, Numbers]]:
    line = selection.tree.line(segment)
    series = series_along(line, partial(traces.values, selection))
    for plotted in traces.plotted(selection):
        if isinstance(plotted, str):
            series |= series_along(line, partial(traces.watched, selection, plotted))
    return series


def value_curves(
    traces: TraceCache, selection: Selection, *, overlaid: bool
) -> tuple[list[Curve], list[tuple[str, str]]]:
    """The curves, and their legend."""
    plotted = traces.plotted(selection)
    if not plotted:
        return [], []
    roles = {str(each): theme.series(_FIRST_ROLE + index) for index, each in enumerate(plotted)}
    ends = [each for each in selection.tree.segments if each.numbers and not selection.tree.is_continued(each)]
    others = [each for each in ends if each.number != selection.segment.number and overlaid]
    hidden = len(others[:-MOST_OVERLAID])
    others = others[-MOST_OVERLAID:]
    curves = [
        Curve(steps, values, roles[name], dash)
        for dash, segment in enumerate([selection.segment, *others])
        for name, (steps, values) in _series_of(traces, selection, segment).items()
    ]
    legend = []
    checkpoint = selection.checkpoint_data
    for subject in plotted:
        value = value_now(traces, selection, subject)
        is_list = isinstance(subject, ValuePath) and checkpoint and is_sequence(subject.value_in(checkpoint))
        name = f"len({subject})" if is_list else str(subject)
        legend.append((f"{name} {'–' if value is None else format(value, ',.10g')}", roles[str(subject)]))
    legend += [
        (f"{sign} {selection.catalog.branch_name(each)}", "dim")
        for sign, each in zip(_DASH_SIGNS, others, strict=False)
    ]
    if hidden:
        legend.append((f"({hidden} older not shown)", "dim"))
    return curves[::-1], legend
