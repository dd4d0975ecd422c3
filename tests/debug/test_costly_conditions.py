"""A condition that is over a limit is tried once, and the user is told."""

import pytest

from stepscope.debug.lessons.completion import WindowState, is_done
from stepscope.debug.queries.search import CheckpointSearch
from stepscope.errors import StepscopeError
from tests.debug.helpers import break_on, step

COSTLY = "step > 2 and len(('a' * 100000).join(['b'] * 100000)) > 0"
LIMIT = "limit of 256 MB"


async def test_a_breakpoint_stops_the_run(debuggers):
    debugger = await debuggers.on("example:guess")
    break_on(debugger, "condition", COSTLY)
    await debugger.go()
    [problem] = debugger.breakpoints.problems.values()
    assert step(debugger) == 3 and LIMIT in problem
    assert LIMIT in debugger.notices.current.text


async def test_a_search_stops_and_a_lesson_has_a_mistake(debuggers):
    debugger = await debuggers.finished("example:guess")
    search = CheckpointSearch(COSTLY, debugger.topology, debugger.history.catalog)
    assert len(list(search.scan(debugger.history.selection.line, 0))) == 3
    assert "stopped at step 3" in search.problem and LIMIT in search.problem
    with pytest.raises(StepscopeError, match=LIMIT):
        is_done({"holds": COSTLY}, debugger, WindowState())
