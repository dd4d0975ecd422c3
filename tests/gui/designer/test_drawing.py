"""Drawing on the canvas, by mouse and by keyboard."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

import stepscope as ss
from stepscope_gui.designer.canvas.design_view import frame_of
from tests.gui.designer.author import CHAIN, written
from tests.gui.user import rows


async def test_the_guessing_game_is_drawn_saved_reopened_run_and_restored(author, tmp_path):
    await author.launch()
    await author.click("New design")
    for title, id, x, y in (
        ("Request", "ask", 250, 110),
        ("Set state", "count", 250, 230),
        ("Switch", "judge", 250, 350),
        ("Output", "found", 250, 480),
        ("Template", "hint", 560, 350),
    ):
        await author.drop(title, x, y)
        await author.rename(id)
    for link in (("ask", "count"), ("count", "judge"), ("judge", "hint"), ("hint", "ask"), ("judge", "found")):
        await author.connect(*link)
    await author.set("Condition", "message == 42")
    await author.pick("ask")
    await author.focus(author.editor("Type"))
    await author.type("i")
    await author.set("Title", "Your guess")
    await author.pick("count")
    await author.click("Add to set")
    await author.type("tries")
    await author.set("set value", "shared.tries + 1")
    await author.pick("hint")
    await author.set("text", "{{ message }} is too {{ 'high' if message > 42 else 'low' }}.")
    await author.pick("found")
    await author.set("value", 'f"{message} found in {shared.tries} tries!"')
    await author.pick_nothing()
    await author.fill("Input", "Guess my number.")
    await author.click("Add to Shared keys")
    await author.type("tries")
    await author.fill("Initial value", "0")
    await author.press("Ctrl+S")
    await author.name_file("Save the design", tmp_path / "game.yaml")
    assert (author.problems, author.window.windowTitle()) == ([], "game.yaml – Stepscope")
    drawn = {id: frame_of(node) for id, node in author.nodes.items()}

    await author.launch(tmp_path / "game.yaml")
    assert {id: frame_of(node) for id, node in author.nodes.items()} == drawn
    await author.press("F5")
    for guess in ("50", "25", "42"):
        await author.answer(guess)
    await author.sees_status("Finished at step 12")
    await author.sees_output("42 found in 3 tries!")
    for id, frame in drawn.items():
        assert (frame_of(author.node(id)).center().x(), author.node(id).y()) == (frame.center().x(), frame.top())

    await author.select_step(5)
    assert "50 is too high." in author.checkpoints[5]
    await author.click("Restore in place")
    await author.answer("42")
    await author.sees_output("42 found in 2 tries!")


async def test_a_workflow_is_drawn_by_keyboard_alone(author, tmp_path):
    await author.launch()
    await author.press("Ctrl+N")
    for query in ("templ", "outp"):
        await author.press("Ctrl+F")
        await author.type(query)
        await author.press("Return")
    await author.press("Up", "Return")
    await author.type("Hello, {{ message }}!")
    await author.press("Return", "Ctrl+T", "Down", "Return", "Escape", "Ctrl+2", "Tab", "Tab")
    await author.type("Ada")
    await author.press("F5")
    await author.name_file("Save the design", tmp_path / "hello.yaml")

    await author.sees_output("Hello, Ada!")


async def test_many_nodes_are_selected_and_moved_and_only_their_lines_change(author, tmp_path):
    file = written(tmp_path)
    await author.launch(file)
    await author.drag(author.middle_of("first") - QPoint(200, 0), author.middle_of("second"))
    assert author.selected == {"first", "second"}
    await author.pick("done", Qt.KeyboardModifier.ShiftModifier)
    await author.pick("first", Qt.KeyboardModifier.ControlModifier)
    assert author.selected == {"second", "done"}

    start = author.middle_of("done")
    await author.drag(start, start + QPoint(50, 50), then="Escape")
    assert (author.text, author.middle_of("done")) == (CHAIN, start)
    await author.drag(start, start + QPoint(round(120 * author.canvas.zoom), 0))
    await author.press("Alt+Down", "Alt+Up", "Space", "Ctrl+Down", "Ctrl+Down", "Ctrl+S")
    assert file.read_text() == CHAIN.replace("[0, 144]", "[120, 144]").replace("[0, 288]", "[120, 312]")


async def test_every_edit_is_one_step_that_can_be_undone_and_redone(author, tmp_path):
    await author.launch(written(tmp_path, CHAIN.partition("layout")[0]))
    texts = [author.text]

    async def did(edit):
        await edit
        assert author.text not in texts
        texts.append(author.text)

    await did(author.drop("Delay", 90, 60))
    await did(author.set("seconds", "1.5"))
    await did(author.rename("wait"))
    await did(author.choose("Edit", "Make it the start"))
    await did(author.connect("wait", "first"))
    await did(author.set("Condition", "message > 0"))
    await did(author.press("Ctrl+Shift+A"))
    assert sorted(author.nodes, key=lambda id: author.nodes[id].y()) == ["wait", "first", "second", "done"]
    await did(author.press("Ctrl+A", "Ctrl+C", "Ctrl+V"))
    assert author.selected == {"wait_2", "first_2", "second_2", "done_2"} and ("wait_2", "first_2") in author.links
    await did(author.press("Ctrl+Right", "Ctrl+Right"))
    await author.press("Escape", "Down")
    await did(author.press("Delete"))

    for text in reversed(texts[:-1]):
        await author.press("Ctrl+Z")
        assert author.text == text
    assert set(author.nodes) == {"first", "second", "done"} and author.window.windowTitle().startswith("chain.yaml –")
    for text in texts[1:]:
        await author.press("Ctrl+Y")
        assert author.text == text


async def test_an_edge_is_deleted_and_a_gesture_that_leads_nowhere_changes_nothing(author, tmp_path):
    await author.launch(written(tmp_path))
    await author.drop("Delay", -100, 400)
    await author.drop("Delay", 100, 100, then="Escape")
    await author.connect("first", "second")
    await author.sees_card("first is already connected to second")
    before = author.middle_of("first")
    await author.drag(before, before + QPoint(40, 30), button=Qt.MouseButton.MiddleButton)
    assert (author.middle_of("first") - before - QPoint(40, 30)).manhattanLength() <= 2
    assert author.text == CHAIN

    await author.pick_edge("second", "done")
    await author.press("Delete")
    assert author.text == CHAIN.replace("  - {from: second, to: done}\n", "")
    QApplication.clipboard().setText("a shopping list")
    await author.press("Ctrl+V")
    await author.sees_card("The clipboard holds no executors")


async def test_problems_show_on_the_canvas_and_in_a_list_that_leads_to_them(author, tmp_path):
    text = """\
        stepscope: 1
        executors:
          say: {use: template, with: {text: hi}}
          count: {use: "parts.py:count"}
          typo: {use: outptu}
          empty: {use: expression}
        edges:
          - {from: say, to: count}
          - {from: count, to: typo}
    """
    written(tmp_path, "import stepscope as ss\n@ss.executor\ndef count(n: int, ctx): ...\n", "parts.py")
    await author.launch(written(tmp_path, text))
    table = author.design.problems.table
    await author.press("F5")
    await author.sees_card("cannot run yet: it has 4 problems")
    assert [node.appearance.badge for node in author.nodes.values()] == ["", "", "1 problem", "1 problem"]
    assert "say sends str, but count accepts int" in author.canvas.graph.edges["say", "count"].appearance.hint

    await author.click_row(table, "Did you mean output?")
    assert author.selected == {"typo"}
    await author.press("Return")
    await author.type("output")
    await author.press("Return")
    await author.click_row(table, "There is no start")
    await author.press("Return", "Down")
    await author.click_row(table, "empty is unreachable")
    await author.press("Return")
    await author.type("1")
    await author.sees(lambda: author.nodes["empty"].appearance.badge, "1 problem")
    await author.press("Return", "Delete")
    await author.click_row(table, "cannot carry anything")
    assert author.canvas.graph.edges["say", "count"].isSelected() and len(author.problems) == 1


async def test_text_that_is_not_yaml_opens_and_is_mended_in_place(author, tmp_path):
    file = written(tmp_path, CHAIN.replace("  done: {use", "\tdone: {use"))
    await author.launch(file)
    await author.sees_card("Line 8 cannot be read")
    await author.click_row(author.design.problems.table, "tab")
    await author.press("Return", "Delete")
    await author.type("  ")
    await author.sees(lambda: list(author.nodes), ["first", "second", "done"])
    await author.press("Ctrl+S")
    assert file.read_text() == CHAIN


async def test_the_palette_finds_python_executors_and_opening_runs_none_of_them(author, tmp_path):
    code = """\
        import pathlib
        import stepscope as ss

        pathlib.Path(__file__).with_name("ran").touch()

        class Tripler(ss.Executor):
            "Makes it three times as much."
            @ss.handler
            async def go(self, n: int, ctx: ss.Context[int]):
                ctx.send(3 * n)
    """
    written(tmp_path, code, "parts.py")
    use = CHAIN.replace("{use: expression, with: {value: message * 2}}", '{use: "parts.py:Tripler"}')
    await author.launch(written(tmp_path, use))
    await author.press("Ctrl+F")
    await author.type("three times")
    await author.sees(lambda: rows(author.design.executors.table), ["Tripler"])
    await author.press("Return", "Ctrl+Z")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["chain.yaml", "parts.py"]

    await author.press("F5")
    await author.sees_output(63)
    assert (tmp_path / "ran").exists() and ss.load_design(tmp_path / "chain.yaml").name == "chain"
