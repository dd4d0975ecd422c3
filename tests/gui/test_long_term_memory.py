"""LangGraph's long-term store in the Memory pane."""

from tests.cli.long_term_project import todo, write_project
from tests.gui.test_agents import offered
from tests.gui.user import rows


async def test_the_pane_shows_the_store_as_of_the_selected_step_and_a_restore_gets_a_copy(user, tmp_path):
    target = f"{write_project(tmp_path)}/langgraph.json:graph"
    steps = todo("None", "put('a', 'tea')", "put(f'b{len(texts())}', 'milk')", "store.delete(('m',), 'a')")
    await user.launch(target, input=steps)
    await user.click("Step")
    await user.sees_status("Paused at step 1")
    assert offered(user) == []
    await user.click("Continue")
    await user.sees_status("Finished at step 4")
    await user.sees(lambda: offered(user), ["Memory"])
    await user.show(user.debug.memory)
    view = user.debug.memory.long_term
    at_the_end = ["m a deleted this step: deleted by work", "m b1 text: milk run 1: work"]
    await user.sees(lambda: rows(view.table), at_the_end)

    await user.select_step(2)
    await user.sees(lambda: rows(view.table), ["m a text: tea this step: written by work"])
    await user.click("Restore in place")
    await user.sees_card("Restored in place at step 2")
    await user.click("Continue")
    await user.sees_status("Finished at step 4")
    await user.sees(view.caption.text, "This fork's copy of the long-term store has 1 item at this step.")
    await user.sees(lambda: rows(view.table), at_the_end)

    (tmp_path / "flow.py").unlink()
    await user.launch(store=user.session.debugger.history.store)
    await user.sees(lambda: offered(user), ["Memory"])
    await user.show(user.debug.memory)
    await user.sees(lambda: rows(user.debug.memory.long_term.table), at_the_end)


async def test_going_back_says_at_once_that_the_users_own_store_does_not(user, tmp_path):
    await user.launch(f"{write_project(tmp_path)}/langgraph.json:own", input=todo("put('a', 'tea')", "texts()"))
    await user.click("Continue")
    await user.sees_status("Finished at step 2")
    await user.show(user.debug.memory)
    table = user.debug.memory.long_term.table
    await user.sees(lambda: rows(table), ["m [{'key': 'a', 'value': {'text': 'tea'}}] this step: searched by work"])
    await user.select_step(1)
    await user.sees(lambda: rows(table), ["m a text: tea this step: written by work"])
    assert not any("does not go back" in card for card in user.cards)
    await user.click("Restore in place")
    await user.sees_card("(InMemoryStore) comes from your code, so it does not go back")
