"""What a graph of executors and a @workflow function have in common: their values, input and config."""

import dataclasses
from functools import cache
from typing import Any

from agent_framework import Content
from agent_framework import Message as ChatMessage

from stepscope.adapters.agent_framework import chat, config, internals
from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.adapters.common.objects import ObjectCodec
from stepscope.adapters.common.workflow import FrameworkWorkflow
from stepscope.errors import ValueRefused
from stepscope.runtime.options import Options
from stepscope.values.annotations import alternatives, label
from stepscope.values.schemas import Schema
from stepscope.values.tree import MISSING, Tree
from stepscope.values.user_types import is_model


@cache
def _empty_attributes_of(cls: type) -> dict[str, Any]:
    if cls not in (Content, ChatMessage):
        return {}
    instance = Content("text") if cls is Content else ChatMessage("user")
    return {name: item for name, item in vars(instance).items() if not item}


class AgentFrameworkCodec(ObjectCodec):
    """The codec for Agent Framework's values."""

    packages = ("agent_framework", "openai.types")

    def empty_attributes(self, cls: type) -> dict[str, Any]:
        return {name: type(item)() for name, item in _empty_attributes_of(cls).items()}

    def seal(self, value: Any) -> Tree:
        return internals.encode_checkpoint_value(value)

    def unseal(self, sealed: Any) -> Any:
        return internals.decode_checkpoint_value(sealed)


class BaseWorkflow(FrameworkWorkflow):
    """A loaded workflow of Agent Framework, of either kind."""

    framework = AGENT_FRAMEWORK

    def convert(self, annotation: Any, given: Any) -> Any:
        if chat.holds_chat(annotation):
            return chat.convert(annotation, given)
        return super().convert(annotation, given)

    def option_schemas(self) -> dict[str, Schema]:
        return {"config": config.schema()}

    def run_arguments(self, options: Options) -> dict[str, Any]:
        return config.checked(options)

    def input_of(self, given: Any) -> Any:
        accepted = self.accepts[self.topology.start]
        if given is not MISSING:
            try:
                return chat.first_message(accepted, given)
            except ValueRefused as error:
                raise ValueRefused(f"The input does not fit {self.topology.start}. {error}") from None
        for option in alternatives(accepted):
            if isinstance(option, type) and (dataclasses.is_dataclass(option) or is_model(option)):
                try:
                    return option()
                except (TypeError, ValueError):
                    continue  # not all its fields have defaults
        raise ValueRefused(f"{self.topology.name} needs an input of type {label(accepted)}.")
