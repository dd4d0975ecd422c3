import json
import os
import re
import shlex
import sqlite3
from pathlib import Path

import pytest

from stepscope.design.yaml import reading
from tests.debug.helpers import NESTED
from tests.workflow_files import COUNTER, one_handler, replace_in, traced, write_workflow

MANUAL = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")


@pytest.fixture
def counter(tmp_path):
    return write_workflow(tmp_path, COUNTER)


def damage(store, condition):
    with sqlite3.connect(store) as database:
        assert database.execute(f"UPDATE records SET checksum = 0 WHERE {condition}").rowcount
    database.close()


def test_the_manual_has_each_commands_options_and_json_keys(stepscope):
    run = stepscope("run", "example:guess", "--json").json["run"]
    arguments = {
        **{name: ["example:guess"] for name in ("run", "resume", "check")},
        "rehydrate": ["example:guess", 6],
        "runs": [],
        "history": [],
        "show": [6],
        "diff": [4, 6],
        "eval": ["step"],
        "trace": ["example:guess", 0, "--yes"],
        "export": [run, "run.stepscope"],
        "prune": ["--keep-runs", 1],
    }
    for name in re.findall(r"^  (\w+)  ", stepscope("--help").out, re.MULTILINE):
        assert f"\n| `{name}" in MANUAL
        options = set(re.findall(r"--[\w-]+", stepscope(name, "-h").out))
        assert options - set(re.findall(r"--[\w-]+", MANUAL)) == {"--help"}, name
    rows = [line.split("|")[1:4] for line in MANUAL.partition("## JSON")[2].splitlines() if line.startswith("| `")]
    for name, given in arguments.items():
        ((shape, keys),) = [(shape.strip(), keys) for names, shape, keys in rows if f"`{name}`" in names]
        document = stepscope(name, *given, "--json").json
        assert list(document[0] if shape == "list" else document) == re.findall(r"`(\w+)`", keys)


def test_a_run_its_history_and_a_checkpoint_as_json(stepscope):
    result = stepscope("run", "example:guess", "--json")
    run = result.json["run"]
    outputs = ["42 found in 7 tries!"]
    assert result.json == {
        "run": run,
        "status": "finished",
        "step": 14,
        "outputs": outputs,
        "requests": [],
        "error": None,
    }
    assert (result.status, result.err) == (0, "")
    history = stepscope("history", "--run", run[:4], "--json").json
    assert (len(history), history[6]) == (
        15,
        {"id": f"{run}-6", "parent": f"{run}-5", "step": 6, "executors": ["judge"]},
    )
    shown = stepscope("show", f"{run[:4]}-6", "--json").json
    assert shown["state"] == {"guess": {"lower": 26, "upper": 49}, "judge": {"tries": 3}}
    assert shown["messages"] == [{"source": "judge", "target": "guess", "data": "BELOW"}]
    assert stepscope("diff", 13, 14, "--json").json == [
        {"section": "state", "path": "judge.tries", "old": 6, "new": 7},
        {"section": "messages", "path": "guess → judge", "old": 42},
        {"section": "outputs", "path": "outputs[0]", "new": outputs[0]},
    ]


def test_show_and_history_for_people(stepscope, tmp_path):
    stepscope("run", write_workflow(tmp_path, NESTED))
    assert "Edges not taken\n  intake → never: " in stepscope("show", 1).out
    assert "Held in fan-ins\n  review/quick → review/total: 11\n" in stepscope("show", 3).out
    assert re.search(r"-3 +3 +review/slow, review/quick +→ 20, 11\n", stepscope("history").out)
    assert re.search(r"finished +6 ", stepscope("runs").out)


def test_long_text_is_diffed_by_line_and_cannot_steer_the_terminal(stepscope, tmp_path):
    flow = write_workflow(tmp_path, one_handler("ctx.state['text'] = message\nctx.output('a\\tb\\x1b[2J')"))
    ids = [stepscope("run", flow, "--input", text, "--json").json["run"] for text in ("one\ntwo", "one\n2")]
    assert stepscope("diff", *(f"{id}-1" for id in ids)).out == "work.text:\n    one\n  - two\n  + 2\n"
    assert stepscope("resume", flow).out == "a\tb\\x1b[2J\n"


def test_a_waiting_run_exits_3_and_says_how_to_go_on(stepscope):
    waiting = stepscope("run", "example:guess-human", "--answer", 50, "--store", "my runs.db")
    assert (waiting.status, waiting.out) == (3, "")
    assert "ask asks: 50 is too high. What is your next guess? (guess=50, verdict=ABOVE)" in waiting.err
    resume = shlex.split(waiting.err.rpartition("To go on: stepscope ")[2])[:-1]

    refused = stepscope(*resume, "many", "--json")
    assert (refused.status, refused.json["status"]) == (2, "waiting")
    assert "does not fit" in refused.json["error"]
    (request,) = refused.json["requests"]
    hint = {"guess": 50, "verdict": "ABOVE", "question": "50 is too high. What is your next guess?"}
    assert (request["port"], request["data"]) == ("ask", hint)

    done = stepscope(*resume, 42, "--answer", 7)
    assert (done.status, done.out) == (0, "42 found in 2 tries!\n")
    assert "Not used, as nothing asked for it: --answer 7" in done.err


def test_answers_go_to_requests_in_the_order_of_asking(stepscope, tmp_path):
    source = """
        begin = ss.executor(id="begin")(lambda message, ctx: ctx.send("?"))
        end = ss.executor(id="end")(lambda answers, ctx: ctx.output(answers))
        ports = [ss.RequestPort("name", response=str), ss.RequestPort("code", response=str), ss.RequestPort("any")]
        workflow = ss.WorkflowBuilder(begin).add_fan_out(begin, ports).add_fan_in(ports, end).build()
    """
    answers = ["--answer", "Zoë", "--answer", "007", "--answer", '{"a": [1]}']
    assert stepscope("run", write_workflow(tmp_path, source), *answers, "--json").json["outputs"] == [
        ["Zoë", "007", {"a": [1]}]
    ]


def test_a_failure_shows_the_users_traceback_and_resumes_once_fixed(stepscope, counter, tmp_path):
    replace_in(counter, "+= left", "+= left + 0 // (left - 2)")
    failed = stepscope("run", counter)
    assert failed.status == 1
    assert re.findall(r'File "(.*)", line', failed.err) == [str(counter)]
    assert "count failed: ZeroDivisionError" in stepscope("resume", counter, "--json").json["error"]
    replace_in(counter, " + 0 // (left - 2)", "")
    resumed = stepscope("resume", counter, "--json")
    assert (resumed.status, resumed.json["outputs"]) == (0, [[10, 2]])
    assert "Changed: the code of count.add changed" in resumed.err
    ran = traced(tmp_path)
    assert stepscope("resume", counter, "--json").json == resumed.json
    assert traced(tmp_path) == [*ran, "closed"]


def test_the_limit_exits_1_and_can_be_raised(stepscope, counter):
    stopped = stepscope("run", counter, "--input", 5, "--max-supersteps", 2, "--json")
    assert (stopped.status, stopped.json["status"], stopped.json["step"]) == (1, "limit_reached", 2)
    assert stepscope("resume", counter, "--max-supersteps", 5, "--json").json["outputs"] == [[15, 3]]


def test_an_on_close_that_raises_does_not_hide_the_result(stepscope, counter):
    replace_in(counter, 'trace("closed")', 'raise OSError("stuck")')
    result = stepscope("run", counter, "--json")
    assert (result.status, result.json["outputs"]) == (1, [[10, 4]])
    assert "count failed while closing" in result.json["error"]


def test_the_default_store_lies_beside_the_target_and_is_found_from_below(stepscope, tmp_path, monkeypatch):
    (below := tmp_path / "project/docs").mkdir(parents=True)
    stepscope("run", write_workflow(below.parent, COUNTER))
    stepscope("run", "example:guess")
    assert [each["workflow"] for each in stepscope("runs", "--json").json] == ["guess"]
    monkeypatch.chdir(below)
    assert [each["workflow"] for each in stepscope("runs", "--json").json] == ["counter"]
    assert (below.parent / ".stepscope/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize("store", ["runs.db", "folder/"])
def test_options_may_come_before_the_command(stepscope, counter, store):
    run = stepscope("--store", store, "--json", "--input", 2, "run", counter).json["run"]
    assert [each["id"] for each in stepscope(f"--store={store}", "runs", "--json").json] == [run]
    assert os.path.isdir(store) == store.endswith("/")


def test_resume_takes_the_newest_run_of_its_own_target(stepscope, counter, tmp_path):
    own = stepscope("run", counter, "--max-supersteps", 1, "--json").json["run"]
    stepscope("run", write_workflow(tmp_path, one_handler("pass"), "other.py"))
    assert stepscope("resume", counter, "--json").json["run"] == own
    assert "has no run of" in stepscope("resume", "example:guess", "--store", ".stepscope").err


def test_runs_lists_an_unnamed_workflow_by_its_target(stepscope, counter, tmp_path):
    unnamed = write_workflow(tmp_path, one_handler("pass"), "unnamed.py")
    stepscope("run", counter)
    stepscope("run", unnamed, "--input", 1)
    assert [line.split()[1] for line in stepscope("runs").out.splitlines()] == ["WORKFLOW", "counter", "unnamed.py"]
    listed = [(each["workflow"], each["target"]) for each in stepscope("runs", "--json").json]
    assert listed == [("counter", str(counter)), ("work", str(unnamed))]


def test_only_a_list_of_nothing_but_chat_messages_is_printed_as_a_conversation(stepscope, tmp_path):
    flow = write_workflow(tmp_path, one_handler("ctx.output(message)"))
    message = {"role": "user", "content": "hi"}
    assert stepscope("run", flow, "--input", json.dumps([message])).out == "user:\nhi\n"
    for other in ([message, 1], [], {"messages": []}, {"messages": ["hi"]}):
        assert stepscope("run", flow, "--input", json.dumps(other)).json == other


def test_check_reads_a_design_once_and_lists_all_its_problems(stepscope, tmp_path, monkeypatch):
    parse = reading.parse
    parsed = []
    monkeypatch.setattr(reading, "parse", lambda *given: parsed.append(given) or parse(*given))
    assert (stepscope("check", "example:guess-designed").status, len(parsed)) == (0, 1)
    (tmp_path / "d.yaml").write_text("stepscope: 1\nstart: b\nexecutors:\n  a: {use: outptu}\n")
    assert [each["line"] for each in stepscope("check", "d.yaml", "--json").json["problems"]] == [2, 4]


def test_export_and_prune(stepscope, counter):
    first, second = (stepscope("run", counter, "--json").json["run"] for _ in range(2))
    assert stepscope("export", first[:5], "first.stepscope").status == 0
    assert stepscope("prune", "--keep", f"{second}-2", "--json").json == {"runs": 1, "checkpoints": 8, "kept": 2}
    assert stepscope("history").out.count("the step before was pruned") == 2
    assert "has no checkpoint at step 3" in stepscope("show", 3).err
    assert stepscope("rehydrate", counter, 2, "--json").json["outputs"] == [[10, 2]]
    assert len(stepscope("history", "--store", "first.stepscope", "--json").json) == 5


def test_check_names_the_place_and_runs_no_handler(stepscope, counter, tmp_path):
    assert stepscope("check", counter, "--json").json == {"problems": []}
    assert stepscope("check", "example:guess-designed").status == 0
    counter.write_text("\nimport stepscope\nstepscope.Workflo\n")
    result = stepscope("check", counter)
    assert (result.status, result.out.partition(": AttributeError")[0]) == (2, f"{counter}:3")
    assert os.listdir(tmp_path) == ["flow.py"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "Missing argument"),
        ("run flow.py --bogus", "No such option"),
        ("run flow.py --max-supersteps -1", "--max-supersteps"),
        ("rnu flow.py", "Did you mean run?"),
        ("--store x.db histroy", "Did you mean history?"),
        ("guess-human", "Did you mean example:guess-human?"),
        ("run flwo.py", "Did you mean flow.py?"),
        ("run broken.py", "broken.py, line 1"),
        ("run flow.py --input four", "The input does not fit"),
        ("run flow.py --input four --store new/runs", "The input does not fit"),
        ("run flow.py --store mysql:///db", "no store for mysql://"),
        ("run flow.py --store ''", "cannot be empty"),
        ("run flow.py --store flow.py/runs.db", "cannot be opened"),
        ("run flow.py --store broken.py", "is not a Stepscope store"),
        ("runs --store .", "not a Stepscope store"),
        ("resume flow.py", "There is no store"),
        ("rehydrate flow.py 3", "There is no store"),
        ("history", "There is no store"),
        ("runs --store missing.db", "There is no store"),
    ],
)
def test_a_refusal_exits_2_with_one_document_and_leaves_nothing_behind(stepscope, counter, tmp_path, line, message):
    (tmp_path / "broken.py").write_text("def build(: this is not Python\n")
    result = stepscope(*shlex.split(line), "--json")
    assert result.status == 2
    assert message in result.json["error"] and message in result.err
    assert "stepscope/" not in result.err.replace(".stepscope/", "")
    assert sorted(os.listdir(tmp_path)) == ["broken.py", "flow.py"]
    assert os.listdir(os.environ["STEPSCOPE_HOME"]) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show six", "is not a checkpoint"),
        ("show 99", "no checkpoint at step 99"),
        ("show zz-1", "There is no run 'zz'"),
        ("history --run ''", "There is no run ''"),
        ("rehydrate example:guess 6 --set judge.tries", "--set takes PATH=JSON"),
        ("rehydrate example:guess 6 --set judge.trys=1", "Did you mean tries?"),
        ("rehydrate example:guess 6 --set judge.tries=many", "cannot be set"),
        ("prune", "Say what to keep"),
        ("export zz out.db", "There is no run 'zz'"),
    ],
)
def test_a_bad_name_or_edit_changes_nothing(stepscope, line, message):
    stepscope("run", "example:guess")
    before = stepscope("runs", "--json").json
    result = stepscope(*shlex.split(line))
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert stepscope("runs", "--json").json == before


def test_damage_is_named_and_falling_back_is_the_users_choice(stepscope, counter):
    older, newer = (stepscope("run", counter, "--json").json["run"] for _ in range(2))
    damage(".stepscope/runs.db", f"run = '{newer}' AND kind = 'checkpoint' AND key = '000000004'")
    assert f"Checkpoint {newer}-4 is damaged" in stepscope("history").err
    for command in (["show", f"{newer}-4"], ["resume", counter]):
        result = stepscope(*command)
        assert (result.status, f"Checkpoint {newer}-4" in result.err) == (2, True)

    damage(".stepscope/runs.db", f"run = '{newer}' AND kind = 'branch'")
    for command in (["history"], ["resume", counter]):
        result = stepscope(*command)
        assert (result.status, "To use an older run" in result.err) == (2, True)
    assert newer in stepscope("runs").err
    assert stepscope("resume", counter, "--run", older).status == 0


def test_a_damaged_request_hides_no_other(stepscope):
    stepscope("run", "example:guess-human", "--answer", 50, "--store", "runs.db")
    damage("runs.db", "kind = 'request' AND key LIKE '%-1.1'")
    result = stepscope("resume", "example:guess-human", "--answer", 42, "--store", "runs.db")
    assert (result.status, result.out) == (0, "42 found in 2 tries!\n")
    assert "damaged" in stepscope("runs", "--store", "runs.db").err


def test_anything_that_is_no_command_opens_the_window(stepscope, counter, windows):
    for line in ("", "flow.py", "--input 3 example:guess --store run"):
        assert stepscope(*line.split()).status == 0
    assert stepscope("--input", 3).status == 2
    assert windows == [(None, None, None), ("flow.py", None, None), ("example:guess", "run", "3")]
