"""The window shows the interpreter, offers others, and remembers the choice."""

import platform
import shutil
from importlib import metadata

from PySide6.QtWidgets import QLineEdit

from tests.interpreters.environments import Environment, reporter

PYTHON = f"Python {platform.python_version()}"


async def sees_interpreter(user, text):
    button = user.window.interpreter
    await user.until(lambda: button.isVisible() and button.text().startswith(text), button.text)
    await user.until(lambda: not user.session.debugger.workflow.busy)


async def choose(user, entry):
    await user.click("Python interpreter")
    menu = await user.until(user.app.activePopupWidget, "a menu")
    menu.setActiveAction(next(each for each in menu.actions() if entry in each.text().replace("&", "")))
    await user.press("Return")


async def test_it_names_the_interpreter_and_the_framework(user):
    await user.launch("example:langgraph-trip")
    await sees_interpreter(user, f"{PYTHON} (Stepscope's own)  ·  LangGraph {metadata.version('langgraph')}")


async def test_a_set_up_is_shown_and_a_choice_is_remembered_for_its_target(user, project_venv, empty_cache, tmp_path):
    target = reporter(tmp_path / "project" / "flow.py")
    await user.launch()
    user.session.spawn(user.session.open(str(target)))
    await user.until(lambda: "Setting up for Python" in user.window.summary.text(), "the progress line")
    assert user.debug.toolbar.where.text() == "flow.py"
    await sees_interpreter(user, f"{PYTHON} (.venv)")
    await user.press("F5")
    await user.sees_status("Finished at step 1")

    await user.choose("Run", "Python interpreter", "Stepscope's own")
    await sees_interpreter(user, f"{PYTHON} (Stepscope's own)")
    await user.launch(target)
    await sees_interpreter(user, f"{PYTHON} (Stepscope's own)")
    assert user.session.debugger.workflow.controller.runner.name == "embedded"
    await user.launch(reporter(tmp_path / "project" / "other.py"))
    await sees_interpreter(user, f"{PYTHON} (.venv)")


async def test_browsing_mends_a_missing_module_and_the_audit_and_a_saved_test_follow(user, local_index, tmp_path):
    elsewhere = Environment(tmp_path / "elsewhere").add("only_there")
    await user.launch()
    user.session.spawn(user.session.open(str(reporter(tmp_path / "project" / "flow.py", imports="import only_there"))))
    await user.sees_card("No module named 'only_there'")
    await choose(user, "Browse for an interpreter")
    dialog = await user.sees_dialog("Choose an interpreter")
    await user.type(str(elsewhere.python), dialog.findChild(QLineEdit))
    dialog.accept()
    await sees_interpreter(user, f"{PYTHON} (elsewhere)")
    await user.press("F5")
    await user.sees_status("Finished at step 1")

    await user.choose("Checkpoint", "Save run as test")
    dialog = await user.sees_dialog()
    await user.type(str(tmp_path / "test_flow.py"), dialog.findChild(QLineEdit))
    dialog.accept()
    await user.until((tmp_path / "test_flow.py").exists)
    assert 'python=HERE / "elsewhere/bin/python"' in (tmp_path / "test_flow.py").read_text()

    await user.choose("Checkpoint", "Audit")
    dialog = await user.sees_dialog("Audit")
    await user.click("Audit this run", dialog)
    await user.until(lambda: "No divergence" in dialog.status.text(), dialog.status.text)


async def test_a_design_or_a_store_starts_no_interpreter_until_it_runs(user, project_venv, tmp_path):
    design = tmp_path / "project" / "flow.yaml"
    design.write_text("stepscope: 1\nstart: a\ninput: go\nexecutors:\n  a: {use: output}\n")
    started = tmp_path / "started"
    (project_venv.packages / "spy.pth").write_text(f"import os; os.makedirs({str(started)!r}, exist_ok=True)")
    await user.launch(design)
    assert (user.window.modes.mode, started.exists()) == ("design", False)
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    await user.quit()
    started.rmdir()
    await user.launch(tmp_path / "project" / ".stepscope" / "runs.db")
    await user.sees_status("Finished at step 1")
    assert (user.window.interpreter.isVisible(), started.exists()) == (False, False)


async def test_an_embedded_projects_variables_do_not_reach_the_next_one(user, project_venv, tmp_path):
    first = tmp_path / "first"
    first.mkdir()
    (first / "langgraph.json").write_text('{"graphs": {"g": "./g.py:graph"}, "env": {"FIRST_KEY": "secret"}}')
    (first / "g.py").write_text(
        "from langgraph.graph import StateGraph\n"
        "graph = StateGraph(dict).add_node('a', lambda state: {}).set_entry_point('a').compile()"
    )
    await user.launch(first)
    second = reporter(tmp_path / "project" / "flow.py", "os.environ.get('FIRST_KEY', 'not set')")
    await user.session.open(str(second))
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    assert user.session.selection.checkpoint_data.document["outputs"] == ["not set"]


async def test_an_environment_that_is_replaced_or_deleted_is_looked_for_again(user, project_venv, tmp_path):
    await user.launch(reporter(tmp_path / "project" / "flow.py"))
    await user.press("F5")
    await user.sees_status("Finished at step 1")
    shutil.rmtree(project_venv.folder)
    replacement = Environment(tmp_path / "project" / "venv")
    await user.press("F5")
    await sees_interpreter(user, f"{PYTHON} (venv)")

    await user.until(lambda: "run 2" in user.debug.toolbar.where.text())
    await user.sees_status("Finished at step 1")
    await user.choose("File", "Reload")
    await sees_interpreter(user, f"{PYTHON} (venv)")
    shutil.rmtree(replacement.folder)
    await user.choose("File", "Reload")
    await sees_interpreter(user, f"{PYTHON} (Stepscope's own)")
