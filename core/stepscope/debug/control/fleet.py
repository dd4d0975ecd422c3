"""Sends runs to a fleet, and takes them off it. There they are followed like any that another process writes."""

import asyncio
import contextlib
import importlib
import shlex
from typing import TYPE_CHECKING

from stepscope.debug.control.workflow_session import WorkflowSession
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.errors import StepscopeError
from stepscope.history.record_store import RecordStore
from stepscope.runners.temporal.leases import check_shared, fleet_lease, stop_run

if TYPE_CHECKING:
    from stepscope.runners.temporal.fleet import Fleet

__all__ = ["check_shared", "connect", "is_on_fleet", "lack_of_workers", "send_live_run", "stop_on_fleet"]


async def connect(address: str, record_store: RecordStore) -> "Fleet":
    await asyncio.to_thread(importlib.import_module, "stepscope.runners.temporal.fleet")  # it takes a while
    from stepscope.runners.temporal.fleet import Fleet

    return await Fleet.connect(address, record_store)


def is_on_fleet(navigator: HistoryNavigator, run: str) -> bool:
    return navigator.catalog.run(run).owned and fleet_lease(navigator.catalog.record_store, run) is not None


async def lack_of_workers(workflow: WorkflowSession, fleet: "Fleet") -> str:
    """Says what to do if no worker serves the loaded workflow."""
    assert workflow.loaded is not None
    name = workflow.loaded.topology.name
    with contextlib.suppress(StepscopeError):  # sending the run reports it
        if not await fleet.has_workers(name):
            store = workflow.history.store
            words = ["stepscope", "worker", str(workflow.target), "--temporal", fleet.address, "--store", store]
            return f"No worker serves {name} yet, so the run waits for one. Start one with: {shlex.join(words)}"
    return ""


async def send_live_run(workflow: WorkflowSession, fleet: "Fleet") -> str:
    """Hand the live run to the fleet, close its objects here, and return its id."""
    if workflow.live is None:
        raise StepscopeError("No run is open.")
    run = workflow.live.run
    await workflow.release()
    try:
        if fleet_lease(fleet.record_store, run) is None:
            await fleet.submit(run)
    except StepscopeError as error:
        raise StepscopeError(f"{error} Run {run} is stored, and can be resumed.") from error
    finally:
        workflow.history.refresh()
    return run


def stop_on_fleet(navigator: HistoryNavigator, run: str) -> None:
    if fleet_lease(navigator.catalog.record_store, run) is None:
        raise StepscopeError(
            f"Run {run} is not on a fleet: it is {navigator.catalog.run(run).status.replace('_', ' ')}."
        )
    stop_run(navigator.catalog.record_store, run)
    navigator.refresh()
