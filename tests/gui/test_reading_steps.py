"""How the steps of realistic workflows read in the checkpoint list, the Log, the Timeline and Messages."""

import pytest

from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import cut_name, text_width, with_names_cut
from tests.gui.realistic import scenes
from tests.gui.user import rows


@pytest.fixture
def model():
    with scenes.scripted_model():
        yield


async def play(scene, user, folder, last):
    async for moment in scene(user, folder, (1280, 720)):
        if moment == last:
            return


async def timeline_of(user):
    await user.show(user.debug.timeline)
    return await user.until(lambda: user.debug.timeline.view)


async def test_a_handoff_says_who_spoke_and_who_got_the_turn(user, tmp_path, model):
    await play(scenes.handoff, user, tmp_path, "finished")
    await user.sees(
        lambda: user.checkpoints[1:5],
        [
            "1 front_desk hands over to shipping",
            "2 shipping Your parcel is in Bergen, and arrives tomorrow.",
            "3 broadcast to front_desk, refunds",
            "4 shipping on That is too late. I want my money back. hands over to refunds",
        ],
    )
    listed = user.debug.checkpoints.table
    await user.select_step(4)
    await user.until(lambda: listed.rowHeight(listed.currentIndex().row()) > 1.5 * listed.rowHeight(0), "two lines")
    messages = await user.show(user.debug.messages)
    await user.sees(
        lambda: [row.split()[0] for row in rows(messages.table)], ["taken", "handled", "taken", "broadcast"]
    )
    log = await user.show(user.debug.log)
    await user.sees_row(log.table, "4 shipping turn hands over to refunds")
    assert {row.split()[1] for row in rows(log.table) if row.startswith(("2 ", "3 "))} == {"shipping", "broadcast"}
    timeline = await timeline_of(user)
    await user.sees(lambda: list(timeline.lanes.lanes.get("refunds", ())), [5, 7])
    assert not timeline.values.isVisible()

    await user.choose("View", "Framework internals")
    await user.sees(lambda: user.checkpoints[3], "3 front_desk, refunds wrote cache")
    await user.sees(lambda: list(timeline.lanes.lanes.get("refunds", ())), [2, 3, 5, 7])
    await user.until(timeline.values.isVisible, "the curves of the framework's keys")
    await user.show(log)
    await user.sees_row(log.table, "3 refunds ran and sent nothing")

    await user.choose("View", "Framework internals")
    await user.type("refunds", into=user.debug.checkpoints.filter)
    await user.sees(lambda: [row.split()[0] for row in user.checkpoints], ["5", "7"])


async def test_subgraphs_are_entered_and_left_quietly_and_names_keep_their_ends(user, tmp_path, model):
    await play(scenes.supervisor, user, tmp_path, "finished")
    await user.sees(
        lambda: user.checkpoints[1:6],
        [
            "1 supervisor → research_team",
            "2 enters research_team",
            "3 research_team/research_lead → searcher",
            "4 enters searcher",
            "5 research_team/searcher/model asks for search_web",
        ],
    )
    timeline = await timeline_of(user)
    await user.sees(lambda: len(timeline.lanes.labels), 7)
    assert timeline.lanes.labels[0] == "supervisor" and timeline.lanes.labels[2].endswith("/searcher/model")

    font = theme.font()
    name = "research_team/searcher/model"
    assert cut_name(name, text_width("…/searcher/model", font) + 5, font) == "…/searcher/model"
    assert cut_name(name, text_width("…/model", font) + 5, font) == "…/model"
    line = "Break before …/searcher/model"
    heading = "Shared state of team/writer"
    assert with_names_cut(heading, ["team/writer"], text_width(heading, font) - 3, font) == "Shared state of …/writer"
    assert with_names_cut(f"Break before {name}", [name], text_width(line, font) + 9, font) == line


async def test_a_failed_step_has_a_row_of_its_own_which_selects_the_failure(user, tmp_path):
    await play(scenes.invoices, user, tmp_path, "failed")
    listed = user.debug.checkpoints.table
    await user.sees(lambda: (rows(listed)[-1], listed.currentIndex().row()), ("7 margins ZeroDivisionError", 7))
    assert rows(listed)[3:5] == ["3 convert wrote shared.rows", "4 by_city, +2 3 messages → merge"]
    assert "by_city, chart, narrative" in listed.rows.row(4).hint
    assert "division by zero" in listed.rows.row(7).hint

    for step in (2, 6):
        await user.select_step(step)
        await user.sees(lambda: user.session.selection.position, step)
        await user.sees(lambda: listed.currentIndex().row(), step)
    await user.select_step(2)
    await user.click_row(listed, "ZeroDivisionError")
    await user.sees_card("margins failed in step 7")
    assert listed.currentIndex().row() == 7

    await user.select_step(3)
    await user.click_row(user.debug.state.tree, "200 rows")
    await user.sees_row(user.debug.why.table, "changed within 200 rows")
