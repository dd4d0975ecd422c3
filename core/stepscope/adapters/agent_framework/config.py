"""A run's config, which holds keywords of `Workflow.run`."""

import copy
import inspect
from typing import Any

from agent_framework import Workflow

from stepscope.errors import ValueRefused
from stepscope.runtime.options import Options, as_data
from stepscope.values import schemas

_KEYWORDS: dict[str, schemas.Schema] = {
    "function_invocation_kwargs": {"type": "object", "description": "What tools and their middleware are given."},
    "client_kwargs": {"type": "object", "description": "What chat clients are given."},
    "tools": {"type": "array", "description": "More tools for every agent."},
    "stream": {"type": "boolean", "description": "Whether agents stream their answers."},
    "include_status_events": {"type": "boolean"},
}


def schema() -> schemas.Schema:
    """The keywords that JSON can give, of those that the installed version takes."""
    taken = inspect.signature(Workflow.run).parameters
    return {"type": "object", "properties": {name: each for name, each in _KEYWORDS.items() if name in taken}}


def checked(options: Options) -> dict[str, Any]:
    if "context" in options:
        raise ValueRefused("Agent Framework has no context. Give the keywords of Workflow.run as the config.")
    config = {name: item for name, item in options.get("config", {}).items() if item is not None}
    known = schema()["properties"]
    for name in config:
        if name not in known:
            raise ValueRefused(f"The config cannot have {name!r}. It takes {', '.join(known)}.")
    try:
        schemas.check(config, schema())
    except ValueRefused as error:
        raise ValueRefused(f"The config does not fit. {error}") from None
    return copy.deepcopy(config)  # since a tool may change what it is given


def options_in(arguments: dict[str, Any]) -> Options:
    """What can be shown of the keywords that a script gave."""
    config = {name: as_data(item) for name, item in arguments.items() if name.endswith("_kwargs")}
    return {"config": config} if config else {}
