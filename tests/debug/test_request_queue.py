"""Review's queue and the start page's counts, without the window."""

import json
import shutil
from collections import deque
from pathlib import Path

import pytest

from stepscope.debug.review.draft_files import Draft
from stepscope.debug.review.queue import RequestQueue
from stepscope.debug.review.waiting_counts import count_waiting
from stepscope.history.pruning import delete_runs
from stepscope.history.record_store import record_of
from stepscope.history.records import AnswerRecord, RequestRecord
from stepscope.history.requests import closing, read_request, refusal
from stepscope.runners.protocol import UserInput
from tests.workflow_files import TICKETS


class Reviewer:
    """A queue on a store that another process has filled, and writes to."""

    def __init__(self, debugger):
        self.debugger = debugger
        self.catalog = debugger.history.catalog
        self.queue = RequestQueue(self.catalog, debugger.drafts)
        self.queue.update()

    def id(self, subject):
        return next(id for id, each in self.catalog.requests.items() if each.record.data == subject)

    def request(self, subject):
        return read_request(self.catalog.record_store, self.id(subject))

    def store(self, *records):
        self.catalog.record_store.store.append(records, {}, None)
        self.catch_up()

    def catch_up(self):
        self.debugger.history.refresh()
        self.queue.update()

    def answer(self, subject, value="ok", *, at=1.0, by=""):
        request = self.request(subject)
        self.store(record_of(request.run, request.answer_key, AnswerRecord(at, value, by=by)))

    def ask(self, data, *, at, slot="9.0"):
        run = next(iter(self.catalog.runs))
        self.store(record_of(run, f"{run}-b1-{slot}", RequestRecord("late", slot, data, {}, at)))

    def find(self, text):
        self.queue.set_filter(text)
        deque(self.queue.filtering(), maxlen=0)
        self.queue.update()
        return self.rows

    @property
    def rows(self):
        return [each.record.data for each in self.queue.rows]

    @property
    def current(self):
        return self.queue.current and self.catalog.requests[self.queue.current].record.data


@pytest.fixture
def two_runs(debuggers):
    async def make():
        writer = await debuggers.on(TICKETS)
        for subjects in ('["Straße a", "Refund b"]', '["Refund c", "Late d"]'):
            await writer.workflow.start(UserInput(subjects))
            await writer.execution.run_from_here(None)
        target = str(writer.workflow.target)
        await writer.close()
        return Reviewer(debuggers.viewer()), target

    return make


async def test_the_oldest_waits_first_and_an_arrival_leaves_the_selection(two_runs):
    reviewer, _ = await two_runs()
    reviewer.queue.move(1)
    reviewer.ask("From a slow clock", at=5.0)
    assert reviewer.rows == ["From a slow clock", "Straße a", "Refund b", "Refund c", "Late d"]
    assert (reviewer.current, reviewer.queue.position()) == ("Refund b", (3, 5))
    assert reviewer.queue.labels.origin(reviewer.request("Late d")) == "support › check · run 2"


async def test_moving_on_wraps_within_the_filter_and_passes_what_was_answered(two_runs):
    reviewer, _ = await two_runs()
    queue = reviewer.queue
    reviewer.find("refund")
    visited = [reviewer.current]
    for answered in ("", "", "Refund b", "", "Refund c"):
        if answered:
            reviewer.answer(answered)
            assert (reviewer.current, queue.current_row()) == (answered, None)
        queue.move_on()
        visited.append(reviewer.current)
    assert visited == ["Refund b", "Refund c", "Refund b", "Refund c", "Refund c", ""]
    reviewer.ask("Refund e", at=5.0)
    reviewer.find("refund")
    assert reviewer.current == "Refund e"


@pytest.mark.parametrize(("by", "expected"), [(1, "Refund c"), (-1, "Straße a")])
async def test_a_step_from_a_request_that_has_left_the_list_skips_none(two_runs, by, expected):
    reviewer, _ = await two_runs()
    reviewer.queue.move(1)
    reviewer.answer("Refund b")
    reviewer.queue.move(by)
    assert reviewer.current == expected


async def test_a_closed_or_deleted_request_gives_way_to_its_neighbour(two_runs):
    reviewer, _ = await two_runs()
    reviewer.queue.move(1)
    reviewer.store(closing(reviewer.request("Refund b")))
    assert (reviewer.current, reviewer.catalog.request_index.answered()) == ("Refund c", [])
    delete_runs(reviewer.catalog.record_store, [reviewer.request("Refund c").run])
    reviewer.catch_up()
    assert (reviewer.current, reviewer.rows, reviewer.catalog.waiting_count) == ("Straße a", ["Straße a"], 1)


async def test_answered_is_newest_first_and_a_refusal_leads_back_to_waiting(two_runs):
    reviewer, _ = await two_runs()
    queue = reviewer.queue
    reviewer.answer("Late d", "Sent again", at=1.0, by="Ada")
    reviewer.answer("Straße a", at=2.0)
    reviewer.find("refund")
    queue.select(reviewer.id("Late d"))
    assert (queue.shows_answered, queue.is_filtered, reviewer.rows) == (True, False, ["Straße a", "Late d"])
    assert reviewer.find("ADA again") == ["Late d"]
    reviewer.store(refusal(reviewer.request("Late d"), "No."))
    assert (queue.shows_answered, reviewer.current, queue.position()) == (False, "Late d", (3, 3))


async def test_a_draft_that_was_answered_elsewhere_stays_listed_but_does_not_count(two_runs):
    reviewer, _ = await two_runs()
    drafts = reviewer.debugger.drafts
    drafts.save(Draft(request=reviewer.id("Refund b"), form="Dear", text="Dear"))
    reviewer.answer("Refund b")
    reviewer.queue.move_on()
    assert reviewer.rows == ["Straße a", "Refund b", "Refund c", "Late d"]
    assert (reviewer.current, reviewer.queue.position()) == ("Refund c", (2, 3))
    drafts.discard(reviewer.id("Refund b"))
    reviewer.catch_up()
    assert reviewer.rows == ["Straße a", "Refund c", "Late d"]


async def test_the_filter_finds_all_its_words_anywhere(two_runs):
    reviewer, _ = await two_runs()
    long = {"order": [5512, {"note": "x" * 99_997 + "needle" + "y" * 200_000}]}
    reviewer.ask(long, at=5.0)
    assert reviewer.find("STRASSE") == ["Straße a"]
    assert reviewer.find("refund") == ["Refund b", "Refund c"]
    assert reviewer.find("refund run 2 support check") == ["Refund c"]
    assert reviewer.find("refund run 20") == []
    assert reviewer.find("needle 5512 order") == [long]
    reviewer.ask({"$": "dataclass"}, at=6.0, slot="9.1")
    assert reviewer.find("damaged") == [{"$": "dataclass"}]
    assert reviewer.find("monday") == []
    reviewer.debugger.history.name_run(reviewer.request("Late d").run, "Monday")
    assert reviewer.find("monday") == ["Refund c", "Late d"]


async def test_counting_agrees_with_the_queue_and_runs_no_code(two_runs, debuggers):
    reviewer, target = await two_runs()
    store = debuggers.store
    reviewer.answer("Straße a")
    reviewer.answer("Refund b")
    reviewer.store(refusal(reviewer.request("Refund b"), "No."), closing(reviewer.request("Late d")))
    Path(target).write_text("raise SystemExit")
    other = shutil.copy(target, debuggers.folder / "other.py")
    expected = store, reviewer.catalog.waiting_count, reviewer.id("Refund b"), 2
    assert count_waiting([store]) == {store: expected}
    assert count_waiting([target, str(other), "example:guess"], store) == {target: expected}


def test_counting_makes_no_store_and_passes_over_what_it_cannot_read(tmp_path):
    (tmp_path / "flow.py").write_text("")
    (tmp_path / "damaged.db").write_text("This is no database, although it is long enough.")
    for name in ("flow.py", "damaged.db", "gone.db", "gone.py", "."):
        assert count_waiting([str(tmp_path / name)]) == {}
    assert sorted(each.name for each in tmp_path.iterdir()) == ["damaged.db", "flow.py"]


async def test_a_resumed_run_takes_over_hundreds_of_requests_with_their_answers(debuggers):
    first = await debuggers.on(TICKETS)
    await first.workflow.start(UserInput(json.dumps(list(map(str, range(150))))))
    await first.execution.run_from_here(None)
    await first.close()
    reviewer = Reviewer(await debuggers.on(TICKETS))
    reviewer.answer("70", "stored")
    await reviewer.debugger.workflow.resume(reviewer.request("70").run)
    await reviewer.debugger.execution.run_from_here(None)
    reviewer.catch_up()
    assert reviewer.debugger.history.checkpoint_data.document["outputs"] == ["stored"]
    assert (len(reviewer.catalog.requests), reviewer.catalog.waiting_count) == (150, 149)
