"""Where a request was asked, and by whom."""

from stepscope.debug.review.origin import find_origin, origin_text
from tests.debug.helpers import answer, asked, at, prune_to


async def test_each_branch_has_its_own_origin_and_a_pruned_one_leads_to_what_is_left(debuggers):
    debugger = await debuggers.finished("example:guess-human")
    catalog = debugger.history.catalog
    first = asked(debugger)
    await answer(debugger, "10")
    second = asked(debugger)
    await answer(debugger, "20")
    shared = at(debugger, 3)
    await debugger.workflow.restore(shared)
    await debugger.execution.drive(None)
    again = asked(debugger)

    def origin(id):
        found = find_origin(catalog, catalog.requests[id])
        return found.segment.branch, found.checkpoint

    assert (origin(first), origin(second), origin(again)) == ((1, at(debugger, 1)), (1, shared), (2, shared))
    texts = [origin_text(catalog, catalog.requests[id]) for id in (first, again)]
    assert texts == ["Asked by ask, at step 1 of run 1", "Asked by judge, at step 3 of run 1"]

    await answer(debugger, "30")
    head = debugger.history.selection.checkpoint
    prune_to(debugger, head)
    assert origin(asked(debugger)) == (2, head)
    assert origin_text(catalog, catalog.requests[asked(debugger)]).endswith("at step 5 of run 1")
