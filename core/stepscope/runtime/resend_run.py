"""Drives a run that exists only to send one model's request again."""

import asyncio
from typing import Any

from stepscope.history.records import Status
from stepscope.history.requests import read_request, store_answer_record
from stepscope.history.resends import CallPlace, EditedRequest, ResentAnswer
from stepscope.runtime.adapter import LiveRun
from stepscope.runtime.calls.resending import Resend


async def resend(live: LiveRun[Any], edited: EditedRequest) -> ResentAnswer:
    """`live` stands at the checkpoint before the call, in a scratch store. It is of no more use afterwards."""
    journal = live.lifecycle.branch.journal
    sending = Resend(journal, edited)
    journal.stand_in = sending.caller
    ended = asyncio.wrap_future(sending.ended)
    driving = asyncio.ensure_future(_drive(live, edited.place))
    either: list[asyncio.Future[Any]] = [ended, driving]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not sending.ended.done():
        driving.result()
        sending.give_up(_why_not_made(live, sending))
    return await ended


async def _drive(live: LiveRun[Any], place: CallPlace) -> None:
    run = live.lifecycle
    while run.ending is None and run.step < place.last_step:
        head = run.head
        _answer_as_before(live, place)
        await live.advance(1)
        if run.head == head:
            return


def _answer_as_before(live: LiveRun[Any], place: CallPlace) -> None:
    run = live.lifecycle
    for id, request in run.branch.requests.unanswered().items():
        answer = place.answers.get(request.slot)
        if answer is not None and (stored := read_request(run.record_store, id)).is_open:
            store_answer_record(run.record_store, stored, answer)


def _why_not_made(live: LiveRun[Any], sending: Resend) -> str:
    run = live.lifecycle
    if sending.began:
        return "The code gave up the call before its answer was complete."
    if run.ending is Status.FAILED:
        return f"The code failed before it came to this call: {run.reason}"
    if run.resting_status is Status.WAITING:
        return "The code now waits for a person before it comes to this call."
    return "The code no longer makes this call here. Rehydrate to record what it does now, and edit that."
