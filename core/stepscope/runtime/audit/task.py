"""An audit in the background, so that whoever asks for it can show progress and can stop asking."""

import asyncio
import contextlib

from msgspec.structs import replace

from stepscope.history.findings import AuditReport
from stepscope.runtime.audit.audit import Audit

_REPORT_SECONDS = 0.1
_CANCEL_SECONDS = 2


class AuditTask:
    """An audit that runs as a task, and reports its progress when asked."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._task = asyncio.ensure_future(audit.run())

    async def next_report(self) -> AuditReport:
        done, _ = await asyncio.wait([self._task], timeout=_REPORT_SECONDS)
        if done:
            self._task.result()
        return replace(self._audit.report)

    async def close(self) -> None:
        self._task.cancel()
        done, _ = await asyncio.wait([self._task], timeout=_CANCEL_SECONDS)
        if done:
            with contextlib.suppress(asyncio.CancelledError):
                self._task.exception()  # next_report has raised it, or nobody wants the audit any more
