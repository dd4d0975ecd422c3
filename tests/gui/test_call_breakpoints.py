"""The window stops before a call and shows it, and warns on another framework's node."""

from tests.agents.fake_model import FakeModel, Reply
from tests.debug.test_call_breakpoints import AGENT
from tests.gui.test_debugging import add_breakpoint
from tests.runners.test_undeclared_variables import node
from tests.workflow_files import traced, write_workflow

QUESTION = '{"messages": [{"role": "user", "content": "Both of my orders came broken. Please pay me back."}]}'


async def test_the_card_shows_each_call_before_it_is_made(user, tmp_path):
    with FakeModel(Reply(calls=[("refund", {"amount": 250})] * 2), "Both are refunded.") as server:
        await user.launch(str(write_workflow(tmp_path, AGENT.replace("URL", server.url))), input=QUESTION)
        await user.sees_status("Paused at step 0")
        await add_breakpoint(user, "Before tool", "refund if amount > 100")
        await add_breakpoint(user, "Before model call", "")
        await user.sees_row(user.debug.breakpoints.table, "Break before any model call")
        await user.press("F5")
        assert "user: Both of my orders" in await user.sees_card("Stopped before the model gpt-4.1, in model")
        await user.sees_status("Paused in step 1")
        await user.press("F5")
        assert "amount = 250" in await user.sees_card("before the tool refund, in tools  ·  1 of 2")
        assert (user.node("tools").appearance.badge, traced(tmp_path)) == ("stopped", [])
        await user.click("Continue all")
        await user.sees_card("tool: done")
        await user.click("Stop", user.debug.graph_pane.cards)
        await user.sees_status("Stopped at step 2")
        assert (len(server.requests), traced(tmp_path), user.cards) == (1, ["refunded"] * 2, [])


async def test_a_node_that_changes_a_global_has_the_warning_in_its_frameworks_terms(user, tmp_path):
    await user.launch(str(write_workflow(tmp_path, node("SEEN = []", "SEEN.append(1)"))), input='{"n": 1}')
    await user.sees_status("Paused at step 0")
    await user.press("F5")
    await user.sees_card("count changes the global SEEN, but LangGraph will not restore it")
    warning = await user.until(lambda: user.node("count").appearance.warning)
    assert (warning.what, warning.fix) == ("SEEN: in no checkpoint", "keep it in the graph's state")
    assert "on_checkpoint" not in warning.hint
