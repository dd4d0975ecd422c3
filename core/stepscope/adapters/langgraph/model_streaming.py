"""Makes a graph's chat models stream as they did for the script that ran it, or as its config asks.

LangChain decides that by the callback handlers of a run, and a streamed message differs from one that came whole.
"""

from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers import _streaming

STREAMS = "streams"
"""The key in a checkpoint that says how models stream: as "chunks", as "blocks", or not at all."""
ASKED = "asked"
"""How models stream that would answer whole but for the run's config: as chunks, with their tokens counted."""
# Older versions stream only chunks.
_WantsBlocks: Any = getattr(_streaming, "_V2StreamingCallbackHandler", type("Unused", (), {}))


class _ChunkListener(BaseCallbackHandler):
    """A handler that only shows the text. LangChain tells by its methods that it wants a stream."""

    run_inline = True

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **details: Any) -> None:
        self._show(token if isinstance(token, str) else getattr(chunk, "text", ""))

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    tap_output_aiter = tap_output_iter


class _BlockListener(_ChunkListener, _WantsBlocks):  # type: ignore[misc]
    """One that wants the events of `stream_events(version="v3")`."""


class _AskingListener(_ChunkListener):
    """One that is there because of the run's config."""


_LISTENERS = {"chunks": _ChunkListener, "blocks": _BlockListener, ASKED: _AskingListener}


def is_streaming_asked() -> bool:
    """Whether that holds for the node that is running."""
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    return any(isinstance(each, _AskingListener) for each in getattr(callbacks, "handlers", ()))


def streaming_for(handlers: Iterable[Any]) -> str:
    """How models stream under these callback handlers."""
    listeners = [each for each in handlers if hasattr(each, "tap_output_aiter")]
    if any(isinstance(each, _WantsBlocks) for each in listeners):
        return "blocks"
    return "chunks" if listeners else ""


def with_streaming(graph: Any, streaming: str, show: Callable[[str], None]) -> Any:
    if not streaming:
        return graph
    return graph.with_config(callbacks=[_LISTENERS[streaming](show)])
