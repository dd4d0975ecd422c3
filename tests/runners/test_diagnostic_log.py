"""The log for bug reports."""

import json
import os
import subprocess
import sys

from tests.workflow_files import one_handler, write_workflow

HANDLER = """
    logging.basicConfig(level=logging.DEBUG)
    raise ValueError(message)
"""
SCRIPT = """
from langgraph.graph import StateGraph

def work(state):
    print("printed", state)
    raise ValueError(state["word"])

if __name__ == "__main__":
    StateGraph(dict).add_node(work).set_entry_point("work").compile().invoke({"word": sys.argv[1]})
"""


def run(folder, source, *arguments, **variables):
    command = [sys.executable, "-P", "-m", "stepscope_gui", "run", "--json", write_workflow(folder, source), *arguments]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, env=os.environ | variables)


def test_each_process_logs_what_became_of_the_run_and_none_of_its_data(tmp_path):
    done = run(tmp_path, SCRIPT, "--", "hunter2", STEPSCOPE_LOG_DIR=str(tmp_path / "new" / "logs"))
    id = json.loads(done.stdout)["run"]
    logs = [file.read_text() for file in (tmp_path / "new" / "logs").iterdir()]
    (parent,) = [text for text in logs if "is asked to advance" in text]
    (child,) = [text for text in logs if f"run {id} is failed at {id}-0" in text]
    assert len(logs) == 2 and parent != child
    assert all("Stepscope 0." in text and "Python 3." in text and "hunter2" not in text for text in logs)
    assert "is failed at" not in done.stderr


def test_it_is_off_by_default_even_if_the_user_logs_everything(tmp_path, monkeypatch):
    monkeypatch.delenv("STEPSCOPE_LOG_DIR", raising=False)
    done = run(tmp_path, one_handler(HANDLER))
    assert json.loads(done.stdout)["status"] == "failed"
    assert "is failed at" not in done.stderr
    assert not list(tmp_path.rglob("*.log"))


def test_a_folder_that_cannot_be_made_is_named_and_the_command_goes_on(tmp_path):
    (tmp_path / "file").touch()
    done = run(tmp_path, one_handler(HANDLER), STEPSCOPE_LOG_DIR=str(tmp_path / "file" / "logs"))
    assert f"STEPSCOPE_LOG_DIR is {tmp_path / 'file' / 'logs'}, where no log can be written" in done.stderr
    assert json.loads(done.stdout)["status"] == "failed"
