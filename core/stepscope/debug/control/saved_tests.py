"""Writes a run, or one of its steps, as a pytest file with its recording beside it."""

import contextlib
import json
import os
import re
from pathlib import Path

from stepscope.adapters.targets import Target
from stepscope.debug.navigation.selection import Selection
from stepscope.errors import StepscopeError
from stepscope.history.export import export_run
from stepscope.history.findings import HANDLERS_DO_RUN
from stepscope.history.stores.files import absolute_path, replacing
from stepscope.runners.interpreters.interpreter import is_ours
from stepscope.values.tree import is_storable_text

_TEST = '''"""Replays {what} on the code as it is now.

{handlers_do_run}
"""

{imports}from pathlib import Path

from stepscope.testing import check_replay

HERE = Path(__file__).resolve().parent


def {name}():
    check_replay({arguments})
'''


def obstacle_to_saving(selection: Selection, *, one_step: bool) -> str:
    if not one_step:
        return "" if len(selection.line) > 1 else "This run has no step to replay yet."
    if selection.checkpoint_data is None or selection.checkpoint_data.record.cause != "step":
        return "Select a step in which a handler ran."
    if selection.parent() is None:
        return "The checkpoint before this step was pruned, so the step cannot be replayed."
    return ""


def name_for_test(selection: Selection, *, one_step: bool) -> str:
    workflow = re.sub(r"[^a-z0-9]+", "_", selection.run.record.workflow.lower()).strip("_")[:40] or "workflow"
    if one_step and selection.checkpoint_data:
        return f"test_{workflow}_step_{selection.checkpoint_data.step}"
    return f"test_{workflow}_run"


def _literal(text: str) -> str:
    if is_storable_text(text):
        return json.dumps(text, ensure_ascii=False)
    return ascii(text)


def _target_from(folder: Path, target: Target) -> str:
    """As Python source. A file is named from the test's folder, so that the two can move together."""
    file = target.file if target.kind in ("file", "design") else None
    if target.kind == "module":  # found from the current folder, which the test's will not be
        stem = Path.cwd().joinpath(*target.location.split("."))
        file = next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)
    if file is None:
        return _literal(str(target))
    return _path_from(folder, file, f":{target.name}" if target.name else "")


def _path_from(folder: Path, file: Path, name: str = "") -> str:
    if file.parts[:2] != folder.parts[:2]:
        return _literal(f"{file}{name}")
    return f"HERE / {_literal(Path(os.path.relpath(file, folder)).as_posix() + name)}"


def _python_from(folder: Path, python: str) -> str:
    """As Python source. Our own interpreter is, for a test, the one that runs it."""
    return "sys.executable" if is_ours(python) else _path_from(folder, Path(python))


def _recording_for(test: Path) -> Path:
    """One that is there is replaced only if it belongs to the test that is being replaced."""
    old = ""
    with contextlib.suppress(FileNotFoundError):
        old = test.read_text(encoding="utf-8", errors="replace")
    path = test.with_suffix(".stepscope")
    number = 1
    while os.path.lexists(path) and _literal(path.name) not in old:
        number += 1
        path = test.with_name(f"{test.stem}-{number}.stepscope")
    return path


def save_as_test(selection: Selection, target: Target, file: str, *, one_step: bool, python: str = "") -> Path:
    """Returns where the recording is. `python` is the interpreter that the user has chosen, if any."""
    if obstacle := obstacle_to_saving(selection, one_step=one_step):
        raise StepscopeError(obstacle)
    test = absolute_path(file)
    if test.suffix != ".py" or not test.parent.is_dir():
        raise StepscopeError(f"Cannot save a test as {test}: give a .py file in a folder that exists.")
    if target.file is not None and test.resolve() == target.file:
        raise StepscopeError(f"{test} is the workflow itself. Save the test under another name.")
    try:
        recording = _recording_for(test)
        arguments = [_target_from(test.resolve().parent, target), f"HERE / {_literal(recording.name)}"]
        what = "a recorded run"
        if one_step and selection.checkpoint_data:
            arguments.append(f"checkpoint={_literal(selection.checkpoint)}")
            what = f"step {selection.checkpoint_data.step} of a recorded run"
        if python:
            arguments.append(f"python={_python_from(test.resolve().parent, python)}")
        listed = ", ".join(arguments)
        if len(listed) >= 70:
            listed = "".join(f"\n        {each}," for each in arguments) + "\n    "
        imports = "import sys\n" if python and is_ours(python) else ""
        text = _TEST.format(
            what=what,
            handlers_do_run=HANDLERS_DO_RUN,
            imports=imports,
            name=name_for_test(selection, one_step=one_step),
            arguments=listed,
        )
        with replacing(test) as new_test, replacing(recording) as new_recording:
            new_test.write_text(text, encoding="utf-8")
            export_run(selection.catalog.record_store, selection.run.id, new_recording)
    except OSError as error:
        raise StepscopeError(f"Cannot save a test as {test}: {error.strerror}.") from error
    return recording
