"""Replays a recording on the current code, as a saved test does."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stepscope.adapters.targets import parse_target
from stepscope.debug.control.auditing import audit
from stepscope.engine.replay.replayer import NativeReplayer
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.program import Program
from stepscope.graph.workflow import Workflow
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.locations import open_store
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import run_records
from stepscope.runtime.audit.audit import Audit

Code = str | os.PathLike[str] | Callable[[], Workflow]


def check_replay(
    workflow: Code,
    recording: str | os.PathLike[str],
    *,
    checkpoint: str | None = None,
    python: str | os.PathLike[str] | None = None,
) -> None:
    """Audit the newest run in `recording`, or only the step that made `checkpoint`. Raise AssertionError on a finding.

    `workflow` is a target, which is loaded in a process of its own, or a function that builds the workflow anew.
    `python` is the interpreter for a target, or its environment's folder; by default it is the project's.
    No effect is called, but handlers do run.
    """
    __tracebackhide__ = True
    if not (callable(workflow) or isinstance(workflow, (str, os.PathLike))):
        raise StepscopeError(f"check_replay needs a target or a function that builds a workflow, not {workflow!r}.")
    if python is not None and callable(workflow):
        raise StepscopeError("check_replay calls a function in this process. To use python=, give a target instead.")
    auditing = _audit(workflow, os.fspath(recording), checkpoint or "", os.fspath(python or ""))
    if _is_in_a_loop():
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(asyncio.run, auditing).result()
    else:
        report = asyncio.run(auditing)
    if report.findings:
        raise AssertionError("\n".join(map(str, report.findings)))
    if not report.done:
        raise StepscopeError(f"{os.fspath(recording)} has no step to replay, so nothing was checked.")


def _is_in_a_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


class _Factory:
    def __init__(self, build: Callable[[], Workflow]) -> None:
        self._build = build

    def build(self) -> Program:
        return Program(self._build())

    reload = build


async def _audit(workflow: Code, store: str, checkpoint: str, python: str) -> AuditReport:
    with contextlib.closing(open_store(store, create=False)) as opened:
        record_store = RecordStore(opened)
        runs = list(run_records(record_store))
        if not runs:
            raise NotFoundError(f"There are no runs in {record_store.name}.")
        scope = AuditScope(runs[-1:], checkpoint=checkpoint)
        if callable(workflow):
            source = _Factory(workflow)
            own = Audit(NativeReplayer(source, source.build()), record_store, scope)
            await own.run()
            return own.report
    target = parse_target(os.fspath(workflow))
    return await audit(os.path.abspath(store), target, lambda _: scope, isolated=True, python=python)
