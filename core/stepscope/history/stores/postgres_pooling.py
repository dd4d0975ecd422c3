"""Tells whether a connection has a session on the server to itself, which a lease needs in order to end with it."""

import contextlib
import secrets
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from typing import Any

import psycopg

from stepscope.history.stores.postgres_timeouts import in_thread

_WAIT_SECONDS = 2.0


def has_own_session(connection: psycopg.Connection[Any], connect: Callable[[], psycopg.Connection[Any]]) -> bool:
    """False behind a pooler in transaction or statement mode, whichever of its sessions that hands out.

    Such a pooler links an idle client to no session, so a notification from another client cannot reach it.
    """
    ((process, is_standby),) = connection.execute("SELECT pg_backend_pid(), pg_is_in_recovery()").fetchall()
    # A pooler gives its clients process ids of its own making. A standby has neither leases nor notifications.
    if process == connection.info.backend_pid or is_standby:
        return True
    while True:
        channel = f"stepscope_{secrets.token_hex(8)}"
        connection.execute(f"LISTEN {channel}")
        sending = in_thread(partial(_notify, connect(), channel))
        if wait([sending], _WAIT_SECONDS).done:
            sending.result()
            with contextlib.closing(connection.notifies(timeout=_WAIT_SECONDS)) as notifications:
                has_arrived = any(each.channel == channel for each in notifications)
            connection.execute(f"UNLISTEN {channel}")
            return has_arrived
        # The pool is full. Only a client with a session of its own is served ahead of one that is waiting.
        connection.execute(f"UNLISTEN {channel}")
        if not wait([sending], _WAIT_SECONDS).done:
            return True


def _notify(connection: psycopg.Connection[Any], channel: str) -> None:
    with connection:
        connection.execute(f"NOTIFY {channel}")
