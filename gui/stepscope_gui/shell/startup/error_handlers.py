"""What becomes of an exception that nothing expected."""

import asyncio
import sys
import traceback
from types import TracebackType
from typing import Any

from stepscope.diagnostics import log_error
from stepscope.errors import StepscopeError
from stepscope_gui.shell.session import Session
from stepscope_resources.home import make_private_file, user_folder


def install_error_handlers(session: Session) -> None:
    """Show an unexpected exception in the window, write its traceback to a file, and keep the app running."""
    log = user_folder() / "errors.log"

    def report(error: BaseException) -> None:
        log_error("The window", error)
        where = f"The details are in {log}."
        try:
            make_private_file(log)
            with log.open("a", encoding="utf-8", errors="backslashreplace") as file:
                traceback.print_exception(error, file=file)
        except OSError:
            traceback.print_exception(error)
            where = "The details are on standard error."
        if not isinstance(error, StepscopeError):
            error = StepscopeError(f"Something unexpected happened: {error!r}. {where}")
        print(error, file=sys.stderr)
        notice = session.debugger.notices.current if session.debugger else None
        if notice is None or notice.text != str(error):
            session.report(error)

    def in_a_slot(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        report(error)

    def in_a_task(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        report(context.get("exception") or RuntimeError(context["message"]))

    sys.excepthook = in_a_slot
    asyncio.get_running_loop().set_exception_handler(in_a_task)
