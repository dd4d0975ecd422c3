"""What a RequestPort's `prefill` stores with a request."""

import datetime
import enum
from dataclasses import dataclass

import pytest
from pydantic import BaseModel, Field

import stepscope as ss
from stepscope.debug.queries.summaries import question_text
from stepscope.history.manager import record_store_of
from stepscope.history.requests import read_requests
from tests.engine.parts import chain, rehydrated, resumed
from tests.support import drain

LONG = "Dear Bo,\n" * 2000


class Tone(enum.Enum):
    WARM = "warm"


@dataclass
class Draft:
    text: str


class Review(BaseModel):
    text: str = Field(max_length=10)
    tone: Tone = Tone.WARM
    send_on: datetime.date = Field(datetime.date(2030, 1, 2), alias="sendOn")


@ss.executor
async def done(answer, ctx):
    ctx.output((ctx.request.text, answer))


def reviewing(prefill, response=Review):
    return chain(ss.RequestPort("ask", request=Draft, response=response, prefill=prefill), done).build()


async def start(workflow, manager, text="Hello"):
    run = await ss.start(workflow, Draft(text), checkpoints=manager)
    await drain(run)
    return run


def newest_request(manager):
    return read_requests(record_store_of(manager))[-1]


async def test_every_store_keeps_a_long_prefill_although_it_breaks_a_rule(manager):
    await start(reviewing(lambda draft: {"text": draft.text}), manager, LONG)
    assert newest_request(manager).record.prefill == {"text": LONG}


@pytest.mark.parametrize(
    ("response", "prefill", "offered"),
    [
        (Review, lambda draft: Review(text=draft.text), {"text": "Hello", "tone": "warm", "sendOn": "2030-01-02"}),
        (Review | None, lambda draft: {"tone": Tone.WARM}, {"tone": "warm"}),
        (Review, lambda draft: None, None),
        (str, lambda draft: draft.text, "Hello"),
        (int, lambda draft: 0, 0),
    ],
)
async def test_it_is_stored_as_the_form_takes_it(memory, response, prefill, offered):
    await start(reviewing(prefill, response), memory)
    record = newest_request(memory).record
    assert (record.prefill, record.prefill_problem) == (offered, "")


@pytest.mark.parametrize(
    ("response", "prefill", "problem"),
    [
        (Review, lambda draft: draft.txet, "no attribute 'txet'"),
        (Review, lambda draft: 1 / 0, "ZeroDivisionError: division by zero (test_prefill.py, line "),
        (Review, lambda draft: {"txet": ""}, "There is no field 'txet'. Did you mean text?"),
        (Review, lambda draft: draft.text, "The answer is of type Review, but prefill gave 'Hello'."),
        (str, lambda draft: {"text": draft.text}, "The answer is of type str"),
        (Review, lambda draft: {"text": object()}, "The prefill"),
    ],
)
async def test_one_that_fails_is_named_and_the_request_is_asked_all_the_same(memory, response, prefill, problem):
    run = await start(reviewing(prefill, response), memory)
    request = newest_request(memory)
    assert (run.status, request.record.prefill) == ("waiting", None)
    assert problem in question_text(request)


async def test_it_changes_neither_the_request_nor_the_answer(memory):
    def spoil(draft):
        draft.text = "spoilt"
        return {"text": "offered"}

    run = await start(reviewing(spoil), memory)
    with pytest.raises(ss.StepscopeError, match="text: Field required"):
        await run.respond(run.requests[0].id, {})
    await run.respond(run.requests[0].id, {"text": "Mine"})
    await drain(run)
    assert run.outputs == [("Hello", Review(text="Mine"))]


async def test_it_is_called_for_each_new_branch_with_todays_code_and_not_on_resuming(memory):
    called = []
    first = await start(reviewing(lambda draft: "old", str), memory)
    await first.close()
    again = await resumed(reviewing(called.append, str), memory, first)
    assert (called, newest_request(memory).record.prefill) == ([], "old")

    await rehydrated(reviewing(lambda draft: "new", str), memory, again, again.step)
    assert newest_request(memory).record.prefill == "new"


async def later(draft):
    return draft


@pytest.mark.parametrize("prefill", [{"text": "Hello"}, later])
def test_only_a_plain_function_is_taken(prefill):
    with pytest.raises(ss.StepscopeError, match="The prefill of ask must be a plain function"):
        ss.RequestPort("ask", prefill=prefill)
