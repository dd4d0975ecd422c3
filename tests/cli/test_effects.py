import json

from tests.mailing import lines, write_mailer


def test_rehydrate_says_what_already_happened_and_reuses_refreshes_or_redoes_it(stepscope, tmp_path):
    target = write_mailer(tmp_path)
    assert stepscope("run", target).out == "mail 1\n"
    reused = stepscope("rehydrate", target, 0)
    assert reused.out == "mail 1\n"
    assert "at step 2, and is reused: send('ada@example.com', 'You owe $110.00')" in " ".join(reused.err.split())
    redone = stepscope("rehydrate", target, 1, "--effects", "redo")
    assert (redone.out, "is made again" in redone.err) == ("mail 2\n", True)
    refreshed = stepscope("rehydrate", target, 0, "--effects", "refresh")
    assert (refreshed.status, "with other arguments" in " ".join(refreshed.err.split())) == (3, True)
    assert (len(lines(tmp_path / "fetches")), len(lines(tmp_path / "outbox"))) == (2, 2)
    assert stepscope("resume", target, "--answer", "retry").out == "mail 3\n"
    assert stepscope("rehydrate", target, 0, "--effects", "again").status == 2


def test_a_call_in_doubt_waits_for_an_answer(stepscope, tmp_path):
    target = write_mailer(tmp_path, silent=True)
    waiting = stepscope("run", target, "--json")
    (request,) = waiting.json["requests"]
    assert (waiting.status, request["port"], request["data"]["call"]) == (3, "mail", "send")
    wrong = stepscope("resume", target, "--answer", "yes")
    assert (wrong.status, 'Answer "retry"' in wrong.err) == (2, True)
    assert stepscope("resume", target, "--answer", '{"result": 1}').out == "mail 1\n"
    assert lines(tmp_path / "outbox") == ["You owe $110.00"]


def test_a_run_is_exported_as_an_event_log(stepscope, tmp_path):
    run = stepscope("run", write_mailer(tmp_path), "--json").json["run"]
    assert stepscope("export", run, "run.JSONL").status == 0
    events = [json.loads(line) for line in lines(tmp_path / "run.JSONL")]
    assert [event["name"] for event in events if event["event"] == "call"] == ["rate", "send"]
