"""The window stops before a line, stays alive there, and steps or goes on."""

from tests.debug.line_rig import ENGINES
from tests.gui.test_debugging import add_breakpoint
from tests.workflow_files import replace_in, traced, write_workflow


async def test_a_line_breakpoint_from_its_pane_to_the_end_of_the_run(user, tmp_path):
    file = write_workflow(tmp_path, ENGINES["own engine"])
    line = file.read_text().splitlines().index("    doubled = n * 2") + 1
    await user.launch(str(file), input='{"n": 3}')
    await user.sees_status("Paused at step 0")
    await add_breakpoint(user, "Before line", f"flow.py:{line} if n == 1")
    await user.sees_card("needs a separate process")
    await user.press("F5")
    await user.sees_card(f"work stopped before flow.py:{line}, as n == 1")
    await user.sees_status(f"Paused at flow.py:{line}")
    assert (user.node("work").appearance.badge, traced(tmp_path)) == ("stopped", ["0"])
    await user.press("F10")
    await user.sees_status(f"Paused at flow.py:{line + 1}")
    await user.click("Continue", user.debug.graph_pane.cards)
    await user.sees_status("Finished at step 2")
    replace_in(file, "def double", "# One line more.\ndef double")
    await user.show(user.debug.breakpoints)
    await user.sees_row(user.debug.breakpoints.table, f"Break before flow.py:{line + 1} if n == 1")
