"""Runs a short-lived program, without blocking the event loop."""

import asyncio
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


async def run_program(
    command: Sequence[str], *, input: str = "", environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> "subprocess.CompletedProcess[str]":
    """Cancelling it kills the program. A thread waits, since Qt's event loop cannot watch processes everywhere."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, cwd=folder, encoding="utf-8", errors="replace"
    )
    try:
        stdout, stderr = await asyncio.to_thread(process.communicate, input)
    except asyncio.CancelledError:
        process.kill()
        process.wait()
        raise
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
