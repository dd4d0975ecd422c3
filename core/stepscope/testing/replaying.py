"""Replays a recording on the current code, as a saved test does."""

import asyncio
import contextlib
import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from stepscope.adapters.common.replay.instances import LoadedWorkflow
from stepscope.adapters.common.replay.replayer import FrameworkReplayer
from stepscope.adapters.registry import FRAMEWORKS, framework_of
from stepscope.adapters.targets import parse_target
from stepscope.debug.control.auditing import audit
from stepscope.engine.replay.replayer import NativeReplayer
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.program import Program
from stepscope.history.document import CheckpointData
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.locations import open_store
from stepscope.history.record_store import RecordStore
from stepscope.history.runs import run_records
from stepscope.runtime.audit.audit import Audit, HistoryReplayer
from stepscope.runtime.calls.hooks.installing import install_hooks

Code = str | os.PathLike[str] | Callable[[], Any]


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
    No model, tool or effect is called, but handlers do run. What was not checked, such as a changed tool, is a warning.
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
        nothing = f"{os.fspath(recording)} has no step to replay, so nothing was checked."
        raise StepscopeError(" ".join([nothing, *report.remarks]))
    for remark in report.remarks:
        warnings.warn(remark, stacklevel=2)


def _is_in_a_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


class _Factory:
    """The source of objects that a test's own function builds, for any engine."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._last: tuple[Any, LoadedWorkflow] | None = None

    def new_replayer(self) -> HistoryReplayer:
        install_hooks(dict(hook for framework in FRAMEWORKS for hook in framework.call_hooks))
        first = self._build()
        if framework_of(first) is None:
            return NativeReplayer(self, Program(first))
        return FrameworkReplayer(self)

    def build(self) -> Program:
        return Program(self._build())

    reload = build

    async def load_for_audit(self, checkpoint: CheckpointData, root: str) -> LoadedWorkflow:
        item = self._build()
        if self._last is None or self._last[0] is not item:
            framework = framework_of(item)
            runnable = framework.adapter_module().runnable_of(item, "the workflow") if framework else None
            if runnable is None:
                raise StepscopeError(f"The function gives a {type(item).__name__}, not a workflow or a builder.")
            self._last = item, runnable.for_audit()
        return self._last[1]


async def _audit(workflow: Code, store: str, checkpoint: str, python: str) -> AuditReport:
    with contextlib.closing(open_store(store, create=False)) as opened:
        record_store = RecordStore(opened)
        runs = list(run_records(record_store))
        if not runs:
            raise NotFoundError(f"There are no runs in {record_store.name}.")
        scope = AuditScope(runs[-1:], checkpoint=checkpoint)
        if callable(workflow):
            own = Audit(_Factory(workflow).new_replayer(), record_store, scope)
            await own.run()
            return own.report
    target = parse_target(os.fspath(workflow))
    return await audit(os.path.abspath(store), target, lambda _: scope, isolated=True, python=python)
