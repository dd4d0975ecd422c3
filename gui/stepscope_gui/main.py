"""The `stepscope` command. Qt is imported only if the window is asked for, and then before all else."""

import re
import shlex
import sys
from typing import Any

from stepscope_gui.shell.startup.display_check import obstacle_to_a_window

_PLAIN_PATH = re.compile(r"(?!-)(?!.*://).*[.:/\\].*")


def open_window(
    target: str | None,
    store: str | None,
    input: str | None,
    python: str | None = None,
    options: dict[str, Any] | None = None,
) -> int:
    if obstacle := obstacle_to_a_window():
        from stepscope.cli.common import BAD_USAGE

        command = shlex.join(["stepscope", "run", target or "example:guess"])
        print(f"{obstacle}\nWorkflows also run without a window: {command}", file=sys.stderr)
        return BAD_USAGE
    from stepscope_gui.shell.startup.tuning import tune_process

    tune_process()
    from stepscope_gui.shell.startup.application import run_application

    return run_application(target, store, input, python, options)


def main() -> None:
    match sys.argv[1:]:
        case []:
            sys.exit(open_window(None, None, None))
        case [target] if _PLAIN_PATH.fullmatch(target):
            sys.exit(open_window(target, None, None))
        case [target, "--store", store] if _PLAIN_PATH.fullmatch(target) and _PLAIN_PATH.fullmatch(store):
            sys.exit(open_window(target, store, None))
        case [target, "--input", input] if _PLAIN_PATH.fullmatch(target) and not input.startswith("-"):
            sys.exit(open_window(target, None, input))
    from stepscope.cli import main as command_line

    sys.exit(command_line.main(sys.argv[1:], open_window))
