"""Starts debugpy in a child process, for a user who has asked to attach an editor. Nothing else imports debugpy."""

import os
import threading

LOOPBACK = "127.0.0.1"

_is_on = False


def is_debugpy_on() -> bool:
    """If so, tracing and `breakpoint()` are the editor's in this process, and our own line breakpoints stay out."""
    return _is_on


def start_debugpy(parent_port: int) -> None:
    """Call it before any thread is started, so that all are traced.

    debugpy connects to the parent process. If it listened, it would start an adapter that outlives this process.
    """
    global _is_on
    variables = set(os.environ)
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # or it warns that Python's own modules are frozen
    import debugpy

    debugpy.configure(subProcess=False)
    debugpy.connect((LOOPBACK, parent_port))
    for name in set(os.environ) - variables:  # the user's code must find the environment as it was
        del os.environ[name]
    if hasattr(os, "register_at_fork"):  # in a fork, no editor could let a stopped thread go on
        os.register_at_fork(after_in_child=lambda: debugpy.trace_this_thread(False))
    _is_on = True


def hide_from_editor(thread: threading.Thread) -> None:
    """Before it starts. It then goes on while the editor has stopped all others. debugpy marks its own threads so."""
    vars(thread).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)
