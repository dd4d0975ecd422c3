"""From the Why pane, and from a row of Locals, to the line that made a value."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.gui.user import rows

FLOW = """\
import operator
import stepscope as ss

@ss.executor
async def convert(n: int, ctx: ss.Context[dict]):
    prices = {}
    for name in ("a", "b", "c"):
        rate = 0 if name == "b" else 7
        prices[name] = n * rate
    ctx.shared["prices"] = prices
    ctx.shared.merge("total", 5)
    ctx.send({"copy": prices["c"]})

@ss.executor
async def end(sent: dict, ctx: ss.Context): pass

def build():
    builder = ss.WorkflowBuilder(convert, default_input=2).add_edge(convert, end).add_shared("prices", {})
    return builder.add_shared("total", 1, reducer=operator.add).build()
"""


def line(user):
    mark = user.debug.code.view.mark
    return mark and mark.line


async def ask_about(user, *names):
    await user.show(user.debug.state)
    for name in names:
        await user.click_row(user.debug.state.tree, name)
        await user.press("Right")


async def test_a_failing_record_is_open_in_locals_and_leads_to_who_changed_it(user, tmp_path):
    failing = FLOW.replace(
        "ctx: ss.Context): pass", 'ctx: ss.Context):\n    got = ctx.shared["prices"]\n    1 / got["b"]'
    )
    (tmp_path / "flow.py").write_text(failing)
    await user.launch(tmp_path / "flow.py")
    await user.press("F5")
    await user.click("Source")
    why = user.debug.why
    await user.click_row(user.debug.locals.tree, "b 0")
    await user.sees(why.heading.text, "Who changed shared.prices.b?")
    await user.sees_row(why.table, "by convert")
    await user.click_row(user.debug.locals.tree, "sent")
    await user.sees_row(why.table, "from convert to end")


async def test_who_changed_a_value_leads_on_to_its_line_and_a_variable_to_its_own(user, tmp_path):
    (tmp_path / "flow.py").write_text(FLOW)
    await user.launch(tmp_path / "flow.py")
    await user.press("F5")
    await user.sees_status("Finished at step 2")
    why = user.debug.why

    await ask_about(user, "prices", "b 0")
    number = await user.sees_row(why.table, "by convert")
    QTest.mouseClick(
        why.table.viewport(), Qt.MouseButton.LeftButton, pos=why.table.action_area(number).center().toPoint()
    )
    await user.click("Replay", await user.sees_dialog("Replay this step?"))
    await user.sees(lambda: line(user), 9)
    await user.sees_row(user.debug.locals.tree, "name 'b'")
    assert why.heading.text() == "Who changed shared.prices.b?" and not why.remark.isVisible()

    await user.choose_on_row(user.debug.locals.tree, "rate", "Go to the line that set this")
    await user.sees(lambda: line(user), 8)

    await ask_about(user, "total")
    await user.click_row(why.table, "by convert")
    await user.press("Shift+Return")
    await user.sees(lambda: line(user), 11)
    await user.sees(
        why.remark.text,
        "This is the nearest line. A reducer or a library made shared.total from what the line gave it.",
    )
    assert len(rows(why.table)) == 2 and why.table.action_area(1).isEmpty()

    await ask_about(user, "convert → end", "copy")
    await user.choose_on_row(why.table, "from convert to end", "Show its lines")
    await user.sees(lambda: line(user), 12)
