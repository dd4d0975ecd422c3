import os
import random
import signal
import time
from collections import Counter

import pytest

import stepscope as ss
from stepscope.history.call_records import AttemptRecord, OutcomeRecord
from stepscope.history.manager import record_store_of
from stepscope_resources.examples import research
from tests.agents.fake_model import Reply
from tests.engine.parts import driven, rehydrated, spawn
from tests.support import drain

site = research.site
KILLS = 50


def visits(run_id):
    with site.records() as db:
        return Counter(path for (path,) in db.execute("SELECT path FROM visits WHERE visitor = ?", (run_id,)))


def reports(run_id):
    with site.records() as db:
        return [text for (text,) in db.execute("SELECT text FROM reports WHERE visitor = ?", (run_id,))]


async def test_without_a_model_it_reports_in_labelled_extracts(manager):
    run = await driven(research.build(), research.QUESTION, manager, [True])
    assert run.outputs == ["Posted as report 1"]
    (report,) = reports(run.id)
    assert "Extractive summary: no model is configured" in report
    assert "20 kg of honey or more to get through the winter. (/stores; extractive, no model)" in report
    assert "(/winter-bees; extractive, no model)" in report
    assert report.endswith("## Not read\n\n- /members: HTTP 403\n")
    assert visits(run.id)["/winter-bees"] >= 2

    end = await manager.load(run.head)
    assert [step.status for step in end.shared["plan"].steps] == ["done", "done", "failed", *["done"] * 5]
    assert "Summary of the conversation so far" in end.state["notes"]["conversation"][1]["content"]
    assert await manager.content(run.id, end.state["writer"]["report"].sha256) == report.encode()

    before = visits(run.id)
    again = await rehydrated(research.build(), manager, run, 0)
    await drain(again, [True])
    assert (again.outputs, visits(run.id)) == (run.outputs, before)


async def test_a_refused_report_is_not_posted():
    run = await driven(research.build(), "What kills a colony?", answers=[False])
    assert (run.outputs, reports(run.id)) == (["Not posted: the report was not approved"], [])


async def test_with_a_model_that_writes_the_notes_and_the_answer(server, monkeypatch):
    server.otherwise = lambda body: f"Answer {len(server.requests)} about bees."
    monkeypatch.setenv("STEPSCOPE_MODEL", "m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    run = await driven(research.build(), research.QUESTION, answers=[True])
    (report,) = reports(run.id)
    assert f"Written by the model m.\n\nAnswer {len(server.requests)} about bees." in report
    assert "- Answer 1 about bees. (/cluster; by m)" in report
    assert "extractive" not in report.lower()


async def test_an_answer_that_was_cut_off_is_labelled_in_the_report(server, monkeypatch):
    server.otherwise = lambda body: Reply("Bees are", finish="length")
    monkeypatch.setenv("STEPSCOPE_MODEL", "m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    run = await driven(research.build(), research.QUESTION, answers=[True])
    (report,) = reports(run.id)
    assert report.count("Bees are") == report.count("Bees are [incomplete: length]") > 1


def test_the_receiver_takes_a_key_once_and_a_report_without_one_every_time():
    answers = []
    for key in ("a", "b", "a", None, None):
        with site.connection(30) as connection:
            connection.request(
                "POST", "/reports", b"text", {"User-Agent": "me"} | ({"Idempotency-Key": key} if key else {})
            )
            answers.append(connection.getresponse().read().decode())
    assert (answers, len(reports("me"))) == ([f"report {number}" for number in (1, 2, 1, 3, 4)], 4)


@pytest.fixture
def run_process(tmp_path):
    """Gives the example one more process, which is killed after so many seconds. Returns whether it was."""
    if not hasattr(os, "fork"):
        pytest.skip("forks its processes")

    def run_process(seconds=None, how=""):
        print(how, file=parent.stdin, flush=True)
        child = int(parent.stdout.readline())
        if seconds is not None:
            time.sleep(seconds)
            os.kill(child, signal.SIGKILL)
        print(file=parent.stdin, flush=True)
        code = int(parent.stdout.readline())
        assert code in (0, -signal.SIGKILL), parent.communicate()[1]
        return code != 0

    with spawn(tmp_path, "-m", "tests.agents.fork_server", "runs.db") as parent:
        yield run_process


async def recorded_pages(tmp_path):
    """Each run's id, step and status, and the pages whose fetch is on record."""
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        record_store = record_store_of(manager)
        found = {}
        for run in await manager.runs():
            done = {
                record.key for record, outcome in record_store.read(OutcomeRecord, run.id) if outcome.status == "done"
            }
            attempts = [attempt for record, attempt in record_store.read(AttemptRecord, run.id) if record.key in done]
            found[run] = {attempt.args[0] for attempt in attempts if attempt.name == "fetch"}
        return found


async def test_killed_at_fifty_random_moments_it_fetches_nothing_twice_and_posts_once(run_process, tmp_path):
    seed = random.randrange(2**32)
    print("The seed is", seed)
    rng = random.Random(seed)
    kills = 0
    steps = []
    visits_when_recorded = {}
    # The longest time before a kill follows the machine's speed: it grows while kills let nothing be done.
    longest = 0.02
    progress = None
    while kills < KILLS:
        was_killed = run_process(rng.uniform(0, longest))
        recorded = await recorded_pages(tmp_path)
        for run, pages in recorded.items():
            for page in pages:
                visits_when_recorded.setdefault((run.id, page), visits(run.id)[page])
        now = [(run.step, run.status == "finished") for run in recorded]
        longest = longest * (1.5 if now == progress else 0.7)
        progress = now
        if was_killed and now and not now[-1][1]:
            kills += 1
            steps.append(now[-1][0])
    assert not run_process()

    print("Killed after the steps", steps)
    assert len(set(steps)) >= 5
    for run, pages in (await recorded_pages(tmp_path)).items():
        assert (run.status, pages) == ("finished", {"/", *site.PAGES})
        (report,) = reports(run.id)
        assert report.partition("## Notes")[2].count("extractive, no model") == 4
    assert {(run, page): visits(run)[page] for run, page in visits_when_recorded} == visits_when_recorded


async def test_killed_between_the_post_and_its_record_it_posts_again_with_the_same_key(run_process, tmp_path):
    assert run_process(how="post")
    assert not run_process()
    (run,) = await recorded_pages(tmp_path)
    assert (run.status, visits(run.id)["/reports"], len(reports(run.id))) == ("finished", 2, 1)
