"""An audit as a backend offers it: in portions, so that whoever asks can show progress and can stop asking."""

import asyncio
import contextlib

from msgspec.structs import replace

from stepscope.adapters.importing import find_workflow, load_program
from stepscope.adapters.targets import parse_target
from stepscope.errors import StepscopeError
from stepscope.graph.program import Program
from stepscope.history.findings import AuditReport, AuditScope
from stepscope.history.record_store import RecordStore
from stepscope.runtime.audit.audit import Audit
from stepscope.runtime.loading import LoadError

_PORTION_SECONDS = 0.1
_CANCEL_SECONDS = 2


class _TargetSource:
    def __init__(self, target: str) -> None:
        self._target = parse_target(target)
        self._can_build = self._target.kind != "module"  # which is imported anew each time

    def build(self) -> Program:
        if self._can_build:
            with contextlib.suppress(Exception, SystemExit):  # it may work only once for each import
                return Program(find_workflow(self._target, set()))
        self._can_build = False
        return self.reload()

    def reload(self) -> Program:
        try:
            return load_program(self._target)[0]
        except LoadError as error:
            raise StepscopeError(f"{error}\nTo get fresh objects, an audit imports it more than once.") from error


class Auditor:
    def __init__(self, target: str, program: Program, record_store: RecordStore, scope: AuditScope) -> None:
        self._audit = Audit(_TargetSource(target), program, record_store, scope)
        self._task = asyncio.ensure_future(self._audit.carry_out())

    async def go_on(self) -> AuditReport:
        if (await asyncio.wait([self._task], timeout=_PORTION_SECONDS))[0]:
            self._task.result()
        return replace(self._audit.report)

    async def close(self) -> None:
        self._task.cancel()
        if (await asyncio.wait([self._task], timeout=_CANCEL_SECONDS))[0]:
            with contextlib.suppress(asyncio.CancelledError):
                self._task.exception()  # go_on has raised it, or nobody wants the audit any more
