"""Notes which line of the user's code adds each node to a graph, also through a function such as `create_agent`."""

import functools
from types import ModuleType
from typing import Any

from stepscope.runtime.calls.making_lines import note_making


def install(module: ModuleType) -> None:
    """`add_node` itself stays as it is, so that its warnings still name the line that called it."""
    coerce = getattr(module, "coerce_to_runnable", None)
    if coerce is None:
        return

    @functools.wraps(coerce)
    def coerce_and_note(*args: Any, **kwargs: Any) -> Any:
        runnable = coerce(*args, **kwargs)
        note_making(runnable)
        return runnable

    vars(module)["coerce_to_runnable"] = coerce_and_note
