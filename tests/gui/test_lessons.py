"""Every lesson, played to its end by clicking where it points, and all the ways of not doing so."""

import os
import re

import pytest
from PySide6.QtGui import QFontInfo
from PySide6.QtWidgets import QLineEdit, QToolButton, QWidget

from stepscope.debug.lessons.model import BUTTONS, PANES, Instruction
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.shell.settings import Settings
from stepscope_gui.widgets import theme
from stepscope_gui.widgets.painting import text_width
from stepscope_resources.home import user_folder
from tests.debug.test_lesson_files import SAMPLE
from tests.gui.designer.author import CHAIN
from tests.gui.learner import PROJECTOR, TITLES
from tests.gui.user import covers, menu_of, rows

NUMBERS = range(1, len(TITLES) + 1)


async def started(learner, number):
    await learner.launch(size=PROJECTOR)
    await learner.begin(number)


def assert_it_fits(learner, height):
    strip = learner.strip
    assert (learner.window.size().toTuple(), strip.height()) == (PROJECTOR, height), strip.title.text()
    assert strip.text.heightForWidth(strip.text.width()) <= strip.text.height()
    for each in (strip.title, strip.remark, *strip.choices, *learner.debug.toolbar.findChildren(QToolButton)):
        assert not each.isVisible() or each.width() >= each.sizeHint().width() - 2, each.text()
    assert strip.shown.verticalScrollBar().maximum() == 0
    pointer = learner.window.lessons.pointer
    debug = learner.debug
    assert not pointer.isVisible() or pointer.target.adjusted(-5, -5, 5, 5).contains(pointer.geometry())
    if debug.calls.isVisible():
        assert_no_cell_is_cut(debug.calls.table)


async def sees_no_pane_covered(learner):
    """It waits, since the window manager moves a dialog some time after it is asked to."""

    def is_clear():
        asking = [each for each in learner.dialogs if isinstance(each, RequestDialog)]
        return not any(
            covers(each, pane) for each in asking for pane in (learner.debug.state, learner.debug.checkpoints)
        )

    await learner.until(is_clear, learner.strip.title.text)


def assert_no_cell_is_cut(table):
    """A call and its result may be of any length, and have a tooltip."""
    for column, heading in enumerate(table.rows.headings):
        texts = [heading, *(table.rows.row(number).cells[column].text for number in range(table.rows.rowCount()))]
        if heading not in ("Call", "Result") and not table.isColumnHidden(column):
            assert max(text_width(text, theme.font()) for text in texts) <= table.columnWidth(column) - 12, texts


@pytest.mark.parametrize("number", NUMBERS)
async def test_a_lesson_is_played_to_its_end_on_a_projector(number, learner):
    await learner.launch(size=PROJECTOR)
    await learner.choose("View", "Light theme")
    await learner.press("Ctrl+Shift+P")
    await learner.begin(number)
    height = learner.strip.height()
    verdicts = []
    steps = learner.player.lesson.steps
    for _ in steps[1:]:
        await learner.take_step()
        await sees_no_pane_covered(learner)
        assert_it_fits(learner, height)
        assert not learner.player.is_off_track and not learner.player.problem
        verdicts += re.findall("✓ Yes: (.*)", learner.remark)
    assert verdicts == [step.right for step in steps if step.choices]

    if number < len(TITLES):
        await learner.click("Next lesson")
        await learner.reaches(1, TITLES[number])
    else:
        await learner.click("Finish")
        await learner.until(lambda: learner.window.start_page.isVisible() and not learner.strip.isVisible())


@pytest.mark.parametrize("number", NUMBERS)
async def test_a_lesson_shows_itself_to_its_end_by_one_key(number, learner):
    await started(learner, number)
    for step in range(2, len(learner.player.lesson.steps) + 1):
        await learner.press("F8")
        await learner.reaches(step)
        assert not learner.player.problem


def is_alive(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


async def test_the_process_is_really_killed(learner):
    await started(learner, 3)
    await learner.go_on_to(2)
    first = int(learner.shown[0].split()[-1])
    assert first != os.getpid() and is_alive(first)

    await learner.go_on_to(3)
    await learner.until(lambda: not is_alive(first), "the process ending")
    await learner.go_on_to(6)
    assert learner.shown[:2] == [f"page 1, process {first}", f"page 2, process {first}"]
    assert len(learner.shown) == 3 and learner.shown[2].startswith("page 3") and str(first) not in learner.shown[2]


async def test_the_mail_is_really_sent_twice_and_then_once(learner):
    await started(learner, 7)
    mail = "mail 1 to Ada: Shipped!"
    lost = "(the reply was lost)"
    for step, sent in ((4, [mail, "mail 2 to Ada: Shipped!"]), (7, [mail]), (10, [mail, lost])):
        await learner.go_on_to(step)
        assert learner.shown == sent == (learner.player.folder / "mail-server.txt").read_text().splitlines()
    await learner.sees_dialog("in doubt")
    await learner.go_on_to(12)
    assert learner.shown == [mail, lost, "same key: not sent again"]


async def test_the_forgotten_state_is_warned_of_and_found(learner):
    await started(learner, 5)
    await learner.go_on_to(5)
    assert "tries" in str(learner.node("judge").appearance.warning)
    await learner.go_on_to(7)
    (card,) = (await learner.sees_dialog("Audit")).cards
    assert card.finding.cause == "undeclared state" and learner.player.lesson.steps[7].code in card.finding.fix
    await learner.go_on_to(9)
    assert not learner.node("judge").appearance.warning


async def test_a_wrong_prediction_is_put_right_only_after_the_run_has_shown_it(learner):
    await started(learner, 2)
    await learner.go_on_to(3)
    await learner.focus(learner.window)
    await learner.press("Tab", "Return")
    await learner.reaches(4)
    assert learner.remark == "Your turn"
    await learner.press("F5")
    await learner.reaches(5)
    assert learner.remark == "✗ The answer: 7"


async def test_a_learner_who_runs_too_far_has_things_put_back(learner):
    await started(learner, 1)
    await learner.go_on_to(3)
    assert learner.button("Put things back") is None
    await learner.press("F5")
    await learner.sees_status("Finished at step 4")
    await learner.click("Put things back")
    await learner.sees_status("Paused at step 1")
    await learner.reaches(3)
    await learner.go_on_to(9)


async def test_show_me_works_from_the_wrong_branch_and_back_returns_the_run_too(learner):
    await started(learner, 2)
    await learner.go_on_to(2)
    await learner.select_step(2)
    await learner.press("Ctrl+R")
    await learner.sees(lambda: learner.remark, "That went another way.")
    await learner.click("Show me")
    await learner.reaches(3)
    assert [row for row in learner.checkpoints if "Branch" in row] == ["Branch 2 · restored in place from step 6"]

    await learner.press("Shift+F8")
    await learner.reaches(2)
    await learner.sees(lambda: (learner.banner, len(learner.checkpoints)), ("Viewing step 6, in the past", 15))


async def test_a_request_is_shown_only_in_the_steps_that_are_about_it(learner):
    await started(learner, 4)
    for step, dialogs in ((2, 1), (3, 0), (4, 1), (5, 0)):
        await learner.go_on_to(step)
        await learner.sees(lambda: len(learner.dialogs), dialogs)


async def test_the_ring_around_a_heading_takes_in_what_it_holds(learner):
    await started(learner, 1)
    await learner.go_on_to(2)
    await learner.sees(
        lambda: learner.window.lessons.pointer.target.height() / learner.debug.state.tree.rowHeight(0), 3
    )


async def test_a_lucky_guess_does_not_strand_the_learner(learner):
    await started(learner, 4)
    await learner.go_on_to(2)
    await learner.answer("42")
    await learner.click("Put things back")
    await learner.sees_status("Waiting at step 1")
    await learner.answer("70")
    await learner.reaches(3)


async def test_a_learner_who_wanders_into_design_mode_is_pointed_back(learner):
    await started(learner, 1)
    await learner.click("Design")
    await learner.click_where_it_points()
    await learner.until(learner.debug.isVisible)
    await learner.go_on_to(2)


async def test_a_lesson_that_never_gets_ready_can_be_left(learner, tmp_path):
    (tmp_path / "slow.yaml").write_text(
        CHAIN.replace("expression, with: {value: message * 2}", "delay, with: {seconds: 999}")
    )
    (tmp_path / "slow.lesson.yaml").write_text(SAMPLE.replace("example:guess", "slow.yaml, prepare: [run]"))
    await learner.launch(tmp_path / "slow.lesson.yaml")
    await learner.sees_status("Running step 2")
    await learner.click("Leave the lesson")
    await learner.until(lambda: learner.window.start_page.isVisible() and not learner.strip.isVisible())


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


async def test_the_users_runs_settings_and_layout_are_left_as_they_were(learner):
    await learner.launch("example:guess")
    await learner.press("F5")
    await learner.sees_status("Finished at step 14")
    await learner.show(learner.debug.log)
    await learner.press("Ctrl+W")
    await learner.until(learner.window.start_page.isVisible)
    before = files_in(user_folder())

    await learner.begin(3)
    await learner.go_on_to(2)
    await learner.press("F9")
    await learner.begin(2)
    assert learner.button("Kill") is None
    await learner.begin(3)
    assert files_in(user_folder()) == before

    await learner.choose("File", "Open example", "guess")
    await learner.sees_status("Finished at step 14")
    await learner.until(lambda: learner.debug.toolbar.where.text() == "example:guess · run 1 · embedded")
    assert not learner.strip.isVisible() and not learner.window.commands.isolate.isChecked()
    assert learner.debug.log.isVisible() and learner.debug.why.isVisible()
    assert learner.debug.docks[2].x() > learner.debug.docks[0].geometry().right()


async def test_quitting_within_a_lesson_keeps_nothing_of_it(learner):
    await started(learner, 3)
    await learner.launch("example:guess")
    assert Settings().recent() == ["example:guess"] and not learner.session.isolated
    assert learner.debug.timeline.isVisible()


async def test_the_start_page_offers_the_lessons(learner):
    await learner.launch()
    await learner.click("Take a lesson")
    await learner.press("Down", "Down", "Return")
    await learner.reaches(1, TITLES[1])


async def test_every_control_that_a_lesson_can_name_is_found(learner):
    await started(learner, 8)
    controls = learner.window.lessons.controls
    await learner.select_step(1)
    for word in (*BUTTONS, *PANES):
        controls.bring_into_view(Instruction(word), is_to_be_opened=False)
        await learner.until(
            lambda word=word: (spot := controls.area_of(Instruction(word))) and spot.widget.isVisible(), word
        )
    # Looking for a control in the menus must leave them whole.
    await learner.click("Design")
    await learner.until(learner.window.design.isVisible)


def learn_menu(learner):
    menu = next(menu_of(each) for each in learner.window.menuBar().actions() if each.text() == "&Learn")
    menu.aboutToShow.emit()
    return [each.text() for each in menu.actions()]


async def test_a_teachers_folder_is_listed_without_running_it_and_mistakes_are_named(learner, tmp_path):
    trace = tmp_path / "ran"
    (tmp_path / "own.py").write_text(f"open({str(trace)!r}, 'w').close()\nfrom parts import build\nworkflow = build()")
    (tmp_path / "parts.py").write_text("from stepscope_resources.examples.guess import build")
    own = SAMPLE.replace("example:guess", "'own.py:workflow', files: [parts.py]").replace(
        "The guesser", "<h1>A & B</h1>"
    )
    (tmp_path / "a.lesson.yaml").write_text(own)
    (tmp_path / "b.lesson.yaml").write_text(SAMPLE.replace("point: step", "point: stepp"))
    await learner.launch()
    await learner.choose("Learn", "Use a folder of lessons")
    dialog = await learner.sees_dialog("folder of lessons")
    await learner.type(str(tmp_path), into=dialog.findChild(QLineEdit, "fileNameEdit"))
    dialog.accept()
    await learner.click("OK", await learner.sees_dialog("Lessons"))

    await learner.launch()
    assert learn_menu(learner)[len(TITLES) + 1 :][:2] == ["Halving", "b.lesson.yaml (has mistakes)"]
    assert not trace.exists()
    await learner.choose("Learn", "b.lesson.yaml (has mistakes)")
    dialog = await learner.sees_dialog("cannot be done")
    assert "b.lesson.yaml:10: point: There is no 'stepp'. Did you mean step?" in dialog.text()
    await learner.click("OK", dialog)

    await learner.choose("Learn", "Halving")
    await learner.reaches(1, "Halving")
    assert learner.strip.text.text().startswith("&lt;h1&gt;A &amp; B")
    await learner.go_on_to(3)
    assert trace.exists() and not (tmp_path / ".stepscope").exists()


async def test_a_lesson_on_a_design_opens_directly_and_says_when_it_is_wrong(learner, tmp_path):
    (tmp_path / "chain.yaml").write_text(CHAIN)
    file = tmp_path / "own.lesson.yaml"
    file.write_text(SAMPLE.replace("example:guess", "chain.yaml").replace("node guess", "node first"))
    await learner.launch(file)
    await learner.reaches(1, "Halving")
    await learner.go_on_to(2)
    await learner.click("Show me")
    await learner.sees(learner.strip.problem.text, "Step 2 of own.lesson.yaml: its moves did not get it done.")
    await learner.sees_row(learner.debug.checkpoints.table, "21")
    assert len(rows(learner.debug.checkpoints.table)) == 2


async def test_presentation_mode_enlarges_all_type_and_gives_it_back(learner):
    await started(learner, 2)
    debug = learner.debug
    widgets = [learner.window.menuBar(), learner.strip.text, *debug.toolbar.findChildren(QWidget), debug.state.search]

    def sizes():
        return [each.font().pointSizeF() for each in widgets] + [
            each.table.verticalHeader().defaultSectionSize() for each in (debug.checkpoints, debug.calls)
        ]

    before = sizes()
    box = learner.node("judge").box
    await learner.choose("Learn", "Presentation mode")
    await learner.choose("View", "Light theme")
    assert sizes() == pytest.approx([each * 1.3 for each in before], rel=0.08)
    assert learner.node("judge").box == box and QFontInfo(theme.scene_font()).pointSizeF() < theme.font().pointSizeF()

    await learner.choose("Learn", "Presentation mode")
    await learner.choose("View", "Dark theme")
    assert sizes() == pytest.approx(before)
