"""The properties pane."""

import sys

from tests.gui.designer.author import CHAIN, written

PARTS = """\
    from typing import Literal
    import stepscope as ss

    class Repeat(ss.Executor):
        def __init__(self, id: str, times: int, case: Literal["upper", "lower"] = "lower", word: str = "la",
                     loud: bool = False, extra: dict[str, int] = {}):
            super().__init__(id)
            self.text = getattr(word, case)() * times + "!" * loud + str(extra)

        @ss.handler
        async def go(self, n: int, ctx: ss.Context[str]):
            ctx.send(self.text)
"""


async def test_the_fields_come_from_the_constructor_and_follow_its_file(author, tmp_path):
    parts = written(tmp_path, PARTS, "parts.py")
    use = CHAIN.replace("{use: expression, with: {value: message * 2}}", '{use: "parts.py:Repeat"}')
    await author.launch(written(tmp_path, use))
    await author.pick("second")
    assert author.editor("word").placeholderText() == "la"
    await author.set("times", "many")
    assert "enter a whole number" in author.remarks and author.text == use

    await author.fill("times", "2")
    await author.focus(author.editor("case"))
    await author.press("Up", "Tab", "Tab", "Space")
    await author.click("Add to extra")
    await author.type("k")
    await author.fill("extra value", "7")
    await author.fill("Time-out", "5")
    await author.click("Try again when it fails")
    await author.press("F5")
    await author.sees_output("LALA!{'k': 7}")
    assert "timeout: 5" in author.text and "attempts: 3" in author.text and "word" not in author.text

    await author.click("Design")
    parts.write_text(parts.read_text().replace("times: int", "times: int, speed: float"))
    await author.sees_row(author.design.problems.table, "second needs 'speed'")
    assert author.editor("speed").isVisible()


async def test_expressions_and_conditions_are_checked_as_they_are_typed(author, tmp_path):
    await author.launch(written(tmp_path))
    await author.pick_edge("first", "second")
    await author.fill("Condition", "mesage > 1")
    assert "Did you mean message?" in author.remarks
    await author.sees_row(author.design.problems.table, "Did you mean message?")
    await author.fill("Condition", "message > 1")
    assert "Did you mean" not in author.remarks
    await author.sees(lambda: author.canvas.graph.edges["first", "second"].label, "message > 1")
    await author.press("Ctrl+Z")
    assert author.text == CHAIN

    await author.pick("first")
    await author.fill("value", "message +")
    assert author.editor("value").property("wrong")
    await author.set("Id", "second")
    assert "There is already an executor called second" in author.remarks and "first" in author.nodes


async def test_a_form_of_several_fields_is_defined_in_place(author, tmp_path):
    await author.launch(written(tmp_path, CHAIN.replace("expression, with: {value: message * 2}", "request")))
    await author.pick("second")
    await author.focus(author.editor("Kind of form"))
    await author.press("Down")
    await author.click("Add a field")
    await author.type("copies")
    await author.press("Tab", "I")
    await author.fill("Minimum", "1")
    await author.click("Add a field")
    await author.type("code")
    await author.fill("Default", "42")
    await author.click("Add a field")
    await author.type("seen")
    await author.fill("Prefill", "'asked' + '!'")
    await author.press("F5")
    await author.answer("3")

    await author.sees_output({"copies": 3, "code": "42", "seen": "asked!"})


async def test_an_edit_of_one_argument_keeps_a_mistaken_one(author, tmp_path):
    text = CHAIN.replace("value: message * 2", "value: message * 2, colour: red")
    await author.launch(written(tmp_path, text))
    await author.pick("second")
    await author.set("value", "0")
    assert "colour: red" in author.text and "message * 2" not in author.text


async def test_the_cases_of_a_switch_are_put_in_order(author, tmp_path):
    text = """\
        stepscope: 1
        start: size
        input: 50
        executors: {size: {use: switch}, some: {use: output}, many: {use: output}}
        edges:
          - {from: size, to: some, when: message > 1}
          - {from: size, to: many, when: message > 10}
    """
    await author.launch(written(tmp_path, text))
    await author.pick("size")
    await author.click("Move message > 10 → many earlier")
    await author.press("F5")
    await author.sees_output(50)
    await author.sees(lambda: author.node("many").appearance.badge, "just ran")


async def test_a_new_python_executor_is_written_added_and_opened(author, tmp_path, monkeypatch):
    editor = written(tmp_path, "import shutil, sys\nshutil.copy(sys.argv[1], sys.argv[0] + '.opened')\n", "editor")
    monkeypatch.setenv("VISUAL", f"'{sys.executable}' '{editor}'")
    await author.launch(written(tmp_path))
    await author.click("New Python executor")
    await author.sees_dialog("New Python executor")
    await author.type("PriceCheck")
    await author.press("Return")

    opened = tmp_path / "editor.opened"
    await author.until(lambda: opened.exists() and "class PriceCheck(ss.Executor)" in opened.read_text())
    assert author.selected == {"price_check"} and "price_check.py:PriceCheck" in author.text
    assert author.editor("prefix").isVisible()
    await author.sees_row(author.design.executors.table, "PriceCheck")


async def test_a_sub_workflow_is_chosen_from_another_file(author, tmp_path):
    inner = written(tmp_path, name="inner.yaml")
    outer = CHAIN.replace("expression, with: {value: message * 2}", "workflow")
    await author.launch(written(tmp_path, outer))
    await author.pick("second")
    await author.click("Choose")
    await author.name_file("Choose a design", inner)
    await author.press("F5")
    await author.sees_output(44)

    await author.click("Design")
    await author.click("Open it")
    await author.sees(author.window.windowTitle, "inner.yaml – Stepscope")


async def test_a_text_that_is_not_optional_cannot_be_sent_empty(author, tmp_path):
    fields = "request, with: {fields: [{name: who}, {name: remark, default: ''}]}"
    await author.launch(written(tmp_path, CHAIN.replace("expression, with: {value: message * 2}", fields)))
    await author.press("F5")
    dialog = await author.sees_dialog("Request")
    await author.press("Return")
    await author.until(dialog.problem.isVisible)
    assert dialog.problem.text() == "Who: enter a text."
    await author.answer("Ada")
    await author.sees_output({"who": "Ada", "remark": ""})
