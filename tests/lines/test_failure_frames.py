"""A failure keeps its frames and their variables."""

import pytest

import stepscope as ss
from stepscope.debug.debugger import Debugger
from stepscope.debug.lines.failures import recording_of
from stepscope.debug.lines.source_files import MAX_SOURCE_BYTES
from stepscope.debug.queries.tracebacks import folded_traceback
from stepscope.history.export import export_run
from stepscope.history.manager import record_store_of
from stepscope.history.records import Failure, FailureFrame
from stepscope.history.runs import read_run
from stepscope.runtime.lines.variables import failure_frames
from stepscope.values.display import plain
from stepscope.values.tree import dumps
from tests.cli import conftest as cli
from tests.debug import conftest as debug
from tests.lines.failing_workflows import WAYS, native
from tests.stored_text import stored_text, text_of_records
from tests.support import drain

stepscope = cli.stepscope
windows = cli.windows
debuggers = debug.debuggers


def run_file(stepscope, folder, source, *options):
    file = folder / "failing.py"
    file.write_text(source)
    return stepscope("run", str(file), "--store", str(folder / "runs.db"), *options)


@pytest.mark.parametrize("way", WAYS)
def test_the_frames_lead_to_where_the_users_code_raised(stepscope, tmp_path, way):
    source, input, callers = WAYS[way]
    result = run_file(stepscope, tmp_path, source, "--json", *(["--input", input] if input else []))
    frames = result.json["frames"]
    assert [frame["function"] for frame in frames] == [*callers, "ratio"], result
    assert frames[-1]["locals"] == {"row": "{'id': 137, 'amount': 0}", "cost": "3"}
    assert source.split("\n")[frames[-1]["line"] - 1] == '    return cost / row["amount"]'


def test_commands_show_the_innermost_locals_also_when_they_go_on(stepscope, tmp_path):
    assert "  row = {'id': 137, 'amount': 0}\n  cost = 3\n" in run_file(stepscope, tmp_path, native("ratio(ROW)")).err
    first = run_file(stepscope, tmp_path, native("ratio(ROW)"), "--json").json
    where = str(tmp_path / "failing.py"), "--store", str(tmp_path / "runs.db"), "--json"
    assert stepscope("resume", *where, "--run", first["run"]).json["frames"] == first["frames"]
    assert stepscope("rehydrate", *where, f"{first['run']}-0").json["frames"] == first["frames"]


@pytest.mark.parametrize(("kind", "wait"), [("async def", "await asyncio.sleep(9)"), ("def", "time.sleep(1)")])
async def test_a_time_out_shows_where_the_handler_waited(debuggers, kind, wait):
    source = native(f"page = 7\n{wait}", kind=kind).replace("@ss.executor\n", "@ss.executor(timeout=0.2)\n", 1)
    cursor = (await debuggers.finished(source)).lines.current.cursor
    assert cursor.locals()["page"] == 7
    assert wait in cursor.recording.sources[cursor.selected.frame.file].split("\n")[cursor.selected.line - 1]


@pytest.mark.parametrize("keep_locals", [False, True])
async def test_a_program_stores_locals_only_if_it_asks(keep_locals):
    @ss.executor
    async def work(n: int, ctx: ss.Context):
        note = "-".join(["only", "here"])
        raise ValueError(len(note))

    def build():
        return ss.WorkflowBuilder(work).build()

    options = {"keep_locals": True} if keep_locals else {}
    async with ss.CheckpointManager.in_memory() as manager:
        run = await ss.start(build(), 1, checkpoints=manager, **options)
        await drain(run)
        assert ("only-here" in stored_text(manager)) == keep_locals
        for go_on, id in ((ss.resume, run.id), (ss.rehydrate, run.head)):
            again = await go_on(build(), id, checkpoints=manager, **options)
            await drain(again)
            assert bool(read_run(record_store_of(manager), again.id).failures[0].frames) == keep_locals


@pytest.mark.parametrize(("name", "size"), [("id_rsa", 10), ("huge.py", MAX_SOURCE_BYTES)])
def test_a_store_cannot_have_just_any_file_read_as_a_failures_source(tmp_path, name, size):
    file = tmp_path / name
    file.write_text("kept\n" + "#" * size)
    frame = FailureFrame(str(file), 1, "work", locals={}, source=["kept"], source_line=1)
    assert recording_of(Failure("work", "ValueError", "", frames=[frame])).sources == {str(file): "kept\n"}


async def test_an_export_shows_the_frames_and_their_lines_without_the_code(debuggers, tmp_path):
    debugger = await debuggers.finished(native("rows = [ROW] * 150\njson.dumps(ss, default=lambda _: ratio(ROW))"))
    recording = debugger.lines.current.cursor.recording
    [(file, text)] = recording.sources.items()
    assert "def build" in text and not recording.remarks
    export_run(debugger.history.catalog.record_store, debugger.workflow.live.run, tmp_path / "sent.stepscope")
    (tmp_path / file).unlink()

    viewer = Debugger(str(tmp_path / "sent.stepscope"), create=False)
    try:
        viewer.history.select_run(debugger.workflow.live.run)
        lines = viewer.lines.current
        cursor = lines.cursor
        assert lines.origin == "failure" and cursor.locals() == {"row": {"id": 137, "amount": 0}, "cost": 3}
        assert [each.frame.function for each in cursor.stack()] == ["ratio", "<lambda>", "work"]
        assert cursor.stack()[1].libraries[-1].function == "dumps"
        kept = cursor.recording.sources[file]
        assert "cost / row" in kept.split("\n")[cursor.line.line - 1] and "def build" not in kept
        assert "is not here" in cursor.recording.remarks[0]
        cursor.select_frame(2)
        assert len(viewer.lines.current.cursor.locals()["rows"]) == 150
        folded = folded_traceback(viewer.lines.failure)
        assert "  ▸ 3 frames of libraries\n" in folded and "encoder.py" not in folded and "in ratio" in folded
    finally:
        await viewer.close()


async def test_of_several_failures_the_picked_executors_is_shown(debuggers):
    failing = "".join(
        f"@ss.executor\nasync def {name}(n: int, ctx: ss.Context): ratio(dict(ROW, id='{name}'))\n" for name in "ab"
    )
    debugger = await debuggers.finished(native("ctx.send(1)", edge="add_fan_out(work, [a, b])") + failing)
    for picked, shown in (("", "a"), ("b", "b"), ("work", "a")):
        debugger.lines.pick_executor(picked)
        assert debugger.lines.current.cursor.locals()["row"]["id"] == shown
    debugger.history.move(-1)
    assert debugger.lines.current is None


async def test_a_deep_stack_of_large_values_keeps_both_ends_within_the_limits(debuggers):
    body = """
def dive(depth, texts):
    table = {str(n): texts for n in range(300)}
    return dive(depth + 1, texts) if depth < 200 else ratio(ROW)
dive(0, ["x" * 5000] * 300)
"""
    debugger = await debuggers.finished(native(body))
    frames = debugger.lines.failure.frames
    depths = [frame.locals["depth"] for frame in frames if frame.function == "dive"]
    assert depths == [*range(9), *range(172, 201)]
    assert frames[-1].locals["row"] == {"id": 137, "amount": 0}
    assert sum(len(dumps(tree)) for frame in frames for tree in frame.locals.values()) <= failure_frames.MAX_BYTES
    assert "163 frames" in debugger.lines.current.cursor.recording.remarks[0]


async def test_a_secret_in_a_tables_row_is_masked_by_its_label(debuggers):
    body = """
import pandas
row = pandas.DataFrame({"user": ["ada"], "password": ["-".join("secret")]}).iloc[0]
raise KeyError
"""
    debugger = await debuggers.finished(native(body))
    assert plain(debugger.lines.current.cursor.locals())["row"]["values"] == {"user": "ada", "password": "(masked)"}
    assert "s-e-c-r-e-t" not in text_of_records(debugger.history.catalog.record_store)


async def test_no_secret_reaches_the_store(debuggers, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "from-the-environment-1")
    body = """
import os
api_key = "-".join(["made", "at", "run", "time"])
k = api_key
header = f"Bearer {api_key} {GLOBAL_SECRET} {os.environ['SHOP_TOKEN']}"
environment = os.environ
max_tokens = 50
print(api_key)
raise PermissionError(f"{api_key} was refused")
connect(password="written-in-the-code")
"""
    source = native(body + "\nif n: connect(password='in-the-code-too')", kind="def")
    source = source.replace("raise Perm", "if n: raise Perm") + "GLOBAL_SECRET = 'of-the-module-1'"
    debugger = await debuggers.finished(source)
    variables = plain(debugger.lines.current.cursor.locals())
    assert variables["header"] == "Bearer (masked) (masked) ${SHOP_TOKEN}"
    assert (variables["k"], variables["max_tokens"]) == ("(masked)", 50)
    assert debugger.lines.failure.message == "(masked) was refused"
    stored = text_of_records(debugger.history.catalog.record_store)
    assert "connect(password=" in stored
    for secret in ("made-at-run", "of-the-module", "from-the-environment", "in-the-code"):
        assert secret not in stored


def test_a_replay_matches_a_failure_that_was_masked_and_passed_on(stepscope, tmp_path):
    body = """
def ask(api_key): raise PermissionError(api_key)
try: ask("-".join(["made", "at", "run", "time"]))
except Exception as error: raise OSError(f"{error} was refused") from error
"""
    run_file(stepscope, tmp_path, native(body))
    result = stepscope("trace", str(tmp_path / "failing.py"), "0", "--store", str(tmp_path / "runs.db"), "--yes")
    assert result.out.endswith("The replay matches the run.\n") and "made-at-run" not in result.out + result.err
