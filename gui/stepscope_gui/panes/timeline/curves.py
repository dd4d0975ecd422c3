"""The curves of values in state, with the other branches of the history overlaid."""

from stepscope.debug.navigation.selection import Selection
from stepscope.debug.navigation.tree import Segment
from stepscope.debug.queries.traces import measure
from stepscope.values.parts import is_sequence
from stepscope_gui.panes.timeline.step_plot import Curve, series_along
from stepscope_gui.panes.timeline.trace_cache import TraceCache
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


def value_curves(
    traces: TraceCache, selection: Selection, *, overlaid: bool
) -> tuple[list[Curve], list[tuple[str, str]]]:
    """The curves, and their legend."""
    value_paths = traces.plotted_paths(selection)
    if not value_paths:
        return [], []
    roles = {str(value_path): theme.series(_FIRST_ROLE + index) for index, value_path in enumerate(value_paths)}
    ends = [each for each in selection.tree.segments if each.numbers and not selection.tree.is_continued(each)]
    others = [each for each in ends if each.number != selection.segment.number and overlaid]
    hidden = len(others[:-MOST_OVERLAID])
    others = others[-MOST_OVERLAID:]
    curves = [
        Curve(steps, values, roles[name], dash)
        for dash, segment in enumerate([selection.segment, *others])
        for name, (steps, values) in series_along(
            selection.tree.line(segment), lambda each: traces.values(selection, each)
        ).items()
    ]
    legend = []
    for value_path in value_paths:
        tree = value_path.value_in(selection.checkpoint_data) if selection.checkpoint_data else None
        value = measure(tree)
        name = f"len({value_path})" if is_sequence(tree) else str(value_path)
        legend.append((f"{name} {'–' if value is None else format(value, ',.10g')}", roles[str(value_path)]))
    legend += [
        (f"{sign} {selection.catalog.branch_name(each)}", "dim")
        for sign, each in zip(_DASH_SIGNS, others, strict=False)
    ]
    if hidden:
        legend.append((f"({hidden} older not shown)", "dim"))
    return curves[::-1], legend
