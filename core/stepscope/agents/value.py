"""The base of the dataclasses that agents keep in state and send in messages."""

from typing import Any


class AgentValue:
    """A dataclass of this package whose docstring stays out of its JSON schema.

    pydantic would put it there. Stored runs hold the schemas of requests, and model calls are cached by those of
    tools, so rewording a docstring would count as a change to the user's workflow.
    """

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        schema = handler(core_schema)
        if cls.__module__.startswith("stepscope."):  # a user's subclass keeps its own
            handler.resolve_ref_schema(schema).pop("description", None)
        return schema
