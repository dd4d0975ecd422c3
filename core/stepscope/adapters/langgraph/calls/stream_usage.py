"""Keeps the count of tokens when a run's config makes `ChatOpenAI` stream.

A whole answer has the count. In a stream it must be asked for, which LangChain does only at OpenAI's own address.
"""

import functools
from types import ModuleType
from typing import Any

from stepscope.adapters.langgraph.model_streaming import is_streaming_asked


def install(module: ModuleType) -> None:
    decide = getattr(module.BaseChatOpenAI, "_should_stream_usage", None)
    if decide is None:
        return

    @functools.wraps(decide)
    def decide_or_ask(model: Any, /, stream_usage: bool | None = None, **kwargs: Any) -> Any:
        has_chosen = "stream_options" in kwargs or "stream_options" in model.model_kwargs
        if stream_usage is None and model.stream_usage is None and not has_chosen and is_streaming_asked():
            return True
        return decide(model, stream_usage, **kwargs)

    module.BaseChatOpenAI._should_stream_usage = decide_or_ask
