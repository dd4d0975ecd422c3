"""`stepscope audit` as a command, and what it promises to leave alone."""

import asyncio
import contextlib
import sqlite3

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.control.auditing import audit
from stepscope.debug.debugger import Debugger
from stepscope.history.effects import parse_reuse_options
from stepscope.history.findings import AuditScope
from stepscope.runners.protocol import UserInput
from stepscope.values.codec import Codec
from tests.audit.test_faults import FAULTS, SUM, init, work
from tests.audit.test_sound_code import COUNTER

NOTE = 'def note(text):\n    with open("notes.txt", "a") as file: print(text, file=file)'


def notes(project):
    file = project.folder / "notes.txt"
    lines = file.read_text().splitlines() if file.exists() else []
    file.unlink(missing_ok=True)
    return lines


def dump(project):
    with contextlib.closing(sqlite3.connect(project.folder / ".stepscope" / "runs.db")) as database:
        return list(database.iterdump())


def test_the_forgetful_judge_as_a_person_sees_it(stepscope):
    stepscope("run", "example:guess-forgetful")
    result = stepscope("audit", "example:guess-forgetful")
    assert result.status == 1
    assert "handlers do run" in result.err
    assert result.out.splitlines()[:6] == [
        "Step 14 diverges, in judge.",
        "  Path:         outputs[0]",
        "  Recorded:     '42 found in 7 tries!'",
        "  Replayed:     '42 found in 1 tries!'",
        "  Likely cause: Undeclared state. Objects that ran on without a restore give the recorded result: "
        "judge.tries is 6 there, but 0 after a restore.",
        '  Fix:          In ForgetfulJudge, write: checkpointed = ("tries",)',
    ]


def test_the_fix_that_it_names_mends_the_fault(project):
    project.record(FAULTS["a counter that is not declared"].source)
    line = project.finding()["fix"].partition("write: ")[2]
    project.edit("(ss.Executor):", f"(ss.Executor):\n    {line}")
    old = project.finding()
    assert (old["cause"], "work.total is not in the checkpoint" in old["evidence"]) == ("changed code", True)
    project.command("run", project.file)
    assert project.audit()["findings"] == []


@pytest.mark.parametrize("body", ["pass", SUM], ids=["sound", "faulty"])
def test_it_calls_no_effect_and_writes_nothing(project, body):
    calls = 'await ctx.effect("mail", note, n)\nawait ctx.read("get", note, n)\nawait ctx.cached("ask", note, n)'
    project.record(work(f"{calls}\nctx.put_content(str(time.time()))\n{body}", init("self.total = 0"), NOTE))
    assert len(notes(project)) == 12
    before = dump(project)
    assert len(project.audit()["findings"]) == (body == SUM)
    assert (notes(project), dump(project)) == ([], before)


def test_handlers_run_once_more_and_their_objects_are_closed(project):
    members = (
        init('self.file = open(os.devnull); note("open")') + 'def on_close(self):\n    self.file.close(); note("close")'
    )
    project.record(work("note(n)", members, NOTE))
    notes(project)
    project.audit()
    found = notes(project)
    assert [each for each in found if each.isdecimal()] == ["1", "2", "3", "4"]
    assert found.count("open") == found.count("close") > 4


def test_a_sound_file_is_imported_once(project):
    project.record(work("self.seen.append(n)", init("self.seen = []"), f'{NOTE}\nnote("imported")'))
    notes(project)
    assert project.audit()["steps"] == 9
    assert notes(project) == ["imported"]


def test_the_work_grows_as_the_steps_do_even_if_the_state_grows_too(project, monkeypatch):
    decode, decoded = Codec.decode, []
    monkeypatch.setattr(Codec, "decode", lambda *args, **kwargs: decoded.append(1) or decode(*args, **kwargs))
    counts = []
    for rounds in (100, 400):
        monkeypatch.setenv("ROUNDS", str(rounds))
        project.record(work('ctx.state.append("log", {"n": [n]})'))
        decoded.clear()
        assert project.audit()["steps"] == 2 * rounds + 1
        counts.append(len(decoded))
    assert 3 < counts[1] / counts[0] < 4.5


def test_a_run_is_chosen_by_its_id_in_any_store(project):
    first = project.record(COUNTER)
    project.edit("+= n", "+= 2")
    project.command("run", project.file)
    assert project.audit()["findings"] == []
    assert project.finding("--run", first[:6])["checkpoint"] == f"{first}-2"
    project.command("export", first, "old.stepscope")
    assert project.finding("--store", "old.stepscope")["run"] == first
    project.command("run", project.file, "--store", "folder/")
    assert project.audit("--store", "folder")["steps"] == 9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["example:guess", "--store", ".stepscope/runs.db"], "has no run of example:guess"),
        (["flow.py", "--run", "zz"], "There is no run 'zz'"),
        (["flow.py", "--run", "a", "--waiting"], "not both"),
        (["flow.py", "--waiting", "--store", "typo.db"], "typo.db"),
        (["absent.py"], "There is no file"),
    ],
)
def test_bad_usage(project, arguments, words):
    project.record(COUNTER)
    result = project.command("audit", *arguments, "--json")
    assert (result.status, words in result.json["error"]) == (2, True), result.err


def test_a_file_that_cannot_be_imported_twice_is_refused_with_the_reason(project, monkeypatch):
    monkeypatch.setenv("ONCE", "")
    once = 'assert not os.environ["ONCE"], "imported twice"\nos.environ["ONCE"] = "yes"\nLOG = []'
    project.record(work("LOG.append(n)", before=once))
    monkeypatch.setenv("ONCE", "")
    result = project.command("audit", project.file)
    assert (result.status, "imported twice" in result.err, "more than once" in result.err) == (2, True, True)


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "process"])
async def test_a_live_run_goes_on_unharmed(project, isolated):
    project.write(
        work("LOG.append(n)\nself.total += n\nctx.output([self.total, len(LOG)])", init("self.total = 0"), "LOG = []")
    )
    target = parse_target(str(project.file))
    async with Debugger(str(project.folder / "runs.db"), isolated=isolated) as debugger:
        await debugger.workflow.load(target)
        await debugger.workflow.start()
        await debugger.go(5)
        report = await audit(
            debugger.history.store, target, lambda _: AuditScope([debugger.workflow.live.run]), isolated=isolated
        )
        assert "the global LOG" in report.findings[0].evidence and "work.total" in report.findings[0].evidence
        await debugger.go()
        assert debugger.history.selection.checkpoint_data.document["outputs"] == [[1, 1], [3, 2], [6, 3], [10, 4]]
        assert list(debugger.history.catalog.runs) == [debugger.workflow.live.run]


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "process"])
async def test_it_tells_its_progress_and_can_be_cancelled(project, isolated, monkeypatch):
    project.write(work('if n == 3 and os.environ.get("HOLD"): await asyncio.Future()'))
    target, store = parse_target(str(project.file)), str(project.folder / "runs.db")
    async with Debugger(store) as debugger:
        await debugger.workflow.load(target)
        await debugger.go()
        scope = AuditScope([debugger.workflow.live.run])
    monkeypatch.setenv("HOLD", "yes")
    told, tasks = asyncio.Queue(), asyncio.all_tasks()
    task = asyncio.ensure_future(audit(store, target, lambda _: scope, isolated=isolated, progress=told.put_nowait))
    task.add_done_callback(lambda _: told.put_nowait(None))
    while (report := await told.get() or task.result()).done < 5:
        pass
    assert (report.done, report.total) == (5, 9)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and asyncio.all_tasks() <= tasks


def test_long_texts_are_shown_where_they_part_and_secrets_by_name(project, monkeypatch):
    monkeypatch.setenv("MAIL_TOKEN", "hunter2hunter2")
    project.record(work('ctx.output("a" * 5000 + "old")'))
    project.edit('"old"', 'ss.secret("MAIL_TOKEN")')
    out = project.command("audit", project.file).out
    assert "aaaold'" in out and "aaa${MAIL_TOKEN}'" in out and "hunter2" not in out


def test_a_damaged_checkpoint_is_named_and_is_no_pass(project):
    run = project.record(COUNTER)
    with contextlib.closing(sqlite3.connect(project.folder / ".stepscope" / "runs.db")) as database, database:
        database.execute("update records set checksum = 1 where kind = 'checkpoint' and key = '000000004'")
    result = project.command("audit", project.file)
    assert (result.status, f"Checkpoint {run}-4" in result.err, "damaged" in result.err) == (2, True, True)


async def test_every_branch_is_replayed_with_its_own_answers_and_calls(project):
    project.write(
        work('ctx.output(await ctx.effect("now", time.time_ns))\nctx.output(ctx.request)')
        + "def build() -> ss.Workflow:\n"
        + '    port = ss.RequestPort("ask", response=int)\n'
        + '    return ss.WorkflowBuilder(port, default_input="?").add_edge(port, Work("work")).build()'
    )
    target = parse_target(str(project.file))
    async with Debugger(str(project.folder / "runs.db")) as debugger:
        await debugger.workflow.load(target)
        await debugger.go()
        for answer in ("1", "2", "3"):
            await debugger.answers.store(debugger.history.unanswered(debugger.workflow.live.run), UserInput(answer))
            await debugger.go()
            await debugger.execution.wait_until_idle()
            await debugger.workflow.restore(debugger.history.selection.line[1], effects=parse_reuse_options("redo"))
        scope = AuditScope([debugger.workflow.live.run])
    report = await audit(debugger.history.store, target, lambda _: scope, isolated=True)
    assert (report.findings, report.done) == ([], 4)
    project.edit("ctx.send(n)", "ctx.send(min(n, 2))")
    [finding] = (await audit(debugger.history.store, target, lambda _: scope, isolated=True)).findings
    assert (finding.checkpoint, finding.step, finding.recorded, finding.replayed) == (f"{scope.runs[0]}-4", 2, 3, 2)
