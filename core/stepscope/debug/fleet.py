"""Sends runs to a fleet, and takes them off it. There they are followed like any that another process writes."""

import asyncio
import contextlib
import importlib
import shlex
from typing import TYPE_CHECKING

from stepscope.backends.temporal.custody import check_shared, fleet_lease, stop_run
from stepscope.debug.browser import Browser
from stepscope.debug.host import Host
from stepscope.errors import StepscopeError
from stepscope.history.ledger import Ledger

if TYPE_CHECKING:
    from stepscope.backends.temporal.fleet import Fleet

__all__ = ["check_shared", "connect", "is_on_fleet", "lack_of_workers", "send_live_run", "stop_on_fleet"]


async def connect(address: str, ledger: Ledger) -> "Fleet":
    await asyncio.to_thread(importlib.import_module, "stepscope.backends.temporal.fleet")  # it takes a while
    from stepscope.backends.temporal.fleet import Fleet

    return await Fleet.connect(address, ledger)


def is_on_fleet(browser: Browser, run: str) -> bool:
    return browser.catalog.run(run).owned and fleet_lease(browser.catalog.ledger, run) is not None


async def lack_of_workers(host: Host, fleet: "Fleet") -> str:
    """Says what to do if no worker serves the loaded workflow."""
    assert host.pilot is not None and host.pilot.loaded is not None
    name = host.pilot.loaded.topology.name
    with contextlib.suppress(StepscopeError):  # sending the run reports it
        if not await fleet.has_workers(name):
            words = ["stepscope", "worker", str(host.pilot.target), "--temporal", fleet.address, "--store", host.store]
            return f"No worker serves {name} yet, so the run waits for one. Start one with: {shlex.join(words)}"
    return ""


async def send_live_run(host: Host, fleet: "Fleet") -> str:
    """Its objects here are closed. Returns its id."""
    if host.live is None:
        raise StepscopeError("No run is open.")
    run = host.live.run
    await host.let_go()
    try:
        if fleet_lease(fleet.ledger, run) is None:
            await fleet.take_on(run)
    except StepscopeError as error:
        raise StepscopeError(f"{error} Run {run} is stored, and can be resumed.") from error
    finally:
        host.refresh()
    return run


def stop_on_fleet(browser: Browser, run: str) -> None:
    if fleet_lease(browser.catalog.ledger, run) is None:
        raise StepscopeError(f"Run {run} is not on a fleet: it is {browser.catalog.run(run).status.replace('_', ' ')}.")
    stop_run(browser.catalog.ledger, run)
    browser.refresh()
