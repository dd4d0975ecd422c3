"""A graph's config and context: their forms, and the way from a person's JSON to the keywords of `invoke`."""

import contextlib
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.runtime.options import Options, as_data
from stepscope.values import schemas
from stepscope.values.annotations import field_annotations
from stepscope.values.conversion import DeclaredType
from stepscope.values.schemas import Schema

STREAM_TOKENS = "stream_tokens"
"""Our own key in a config. LangGraph is not given it."""
_CONFIG: Schema = {
    "type": "object",
    "properties": {
        "configurable": {"type": "object"},
        "recursion_limit": {"type": "integer", "minimum": 1},
        "max_concurrency": {"type": "integer", "minimum": 1},
        "tags": {"type": "array", "items": {"type": "string"}},
        "metadata": {"type": "object"},
        STREAM_TOKENS: {"type": "boolean", "description": "Whether chat models stream their answers."},
    },
    "additionalProperties": True,  # LangGraph moves them into `configurable`
}
_NOT_DATA = ("callbacks", "run_id")
_PLACE_IN_THREAD = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")


class GraphOptions:
    """The config and context that a graph takes."""

    def __init__(self, graph: Any, name: str) -> None:
        self._name = name
        self._declared: Any = graph.context_schema
        self._context = DeclaredType(self._declared or dict[str, Any])
        self.is_served = False
        """Whether LangGraph's server would run it, which gives each of `configurable` and the context to the other."""

    @property
    def schemas(self) -> dict[str, Schema]:
        if self._declared is None:
            return {"config": _CONFIG, "context": {"type": "object"}}
        return {"context": self._context.schema or {"type": "object"}, "config": _CONFIG}

    def arguments(self, options: Options) -> dict[str, Any]:
        """Raises ValueRefused."""
        config = self._checked(options.get("config", {}))
        configurable = config.get("configurable", {})
        context = options.get("context")
        if self.is_served and context is not None:
            configurable = context | configurable
        elif self.is_served and isinstance(self._declared, type):
            declared = field_annotations(self._declared)
            context = {key: item for key, item in configurable.items() if key in declared} or None
        return {"config": config | {"configurable": configurable}, "context": self._converted(context)}

    def _checked(self, config: dict[str, Any]) -> dict[str, Any]:
        try:
            schemas.check(config, _CONFIG)
        except ValueRefused as error:
            raise ValueRefused(f"The config does not fit {self._name}. {error}") from None
        for key in _NOT_DATA:
            if key in config:
                raise ValueRefused(f"The config's {key} cannot be given as JSON. Use with_config, or a script.")
        for key in _PLACE_IN_THREAD:
            if key in config or key in config.get("configurable", ()):
                raise ValueRefused(f"The config cannot have {key}. To go on from a checkpoint, rehydrate it.")
        return config

    def _converted(self, context: dict[str, Any] | None) -> Any:
        if context is None:
            with contextlib.suppress(Exception):  # as LangGraph's server gives it: the defaults, if it has them all
                return self._declared()
            return None
        try:
            return self._context.convert(context)
        except ValueRefused as error:
            raise ValueRefused(f"The context does not fit {self._name}. {error}") from None


def options_in(arguments: dict[str, Any]) -> Options:
    """What can be shown and stored of the keywords with which a script invoked a graph."""
    config = arguments["config"]
    options = {"config": {"configurable": as_data(config["configurable"])}}
    context = as_data(arguments["context"])
    if isinstance(context, dict):
        options["context"] = context
    return options
