"""Runs that an earlier release left in Temporal go on with today's workers.

`histories` has, for each release, Temporal's own record of a run in the middle of a step, of one that waits for an
answer, and of one that has finished. Never edit them.
"""

import dataclasses
import json
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.converter import default
from temporalio.worker import Replayer

from stepscope.runners.temporal import messages
from stepscope.runners.temporal.workflow import RunWorkflow

HISTORIES = sorted((Path(__file__).parent / "histories").glob("*/*.json"))


@pytest.fixture(params=HISTORIES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def history(request):
    return WorkflowHistory.from_json("run", request.param.read_text())


async def test_todays_workflow_replays_it(history):
    result = await Replayer(workflows=[RunWorkflow]).replay_workflow(history, raise_on_replay_failure=False)
    assert result.replay_failure is None


def test_todays_worker_reads_its_tasks_whole(history):
    scheduled = [event.activity_task_scheduled_event_attributes for event in history.events]
    tasks = [each for each in scheduled if each.activity_type.name]
    assert {each.activity_type.name for each in tasks} == {messages.EXECUTE}
    for (payload,) in (each.input.payloads for each in tasks):
        task = default().payload_converter.from_payload(payload, messages.ExecutorTask)
        assert dataclasses.asdict(task) == json.loads(payload.data)
