"""Makes a graph's chat models stream as they did for the script that ran it, or as its config asks.

LangChain decides that by the callback handlers of a run, and a streamed message differs from one that came whole.
"""

from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers import _streaming

STREAMS = "streams"
"""The key in a checkpoint that says how models stream: as "chunks", as "blocks", or not at all."""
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


def streaming_for(handlers: Iterable[Any]) -> str:
    """How models stream under these callback handlers."""
    listeners = [each for each in handlers if hasattr(each, "tap_output_aiter")]
    if any(isinstance(each, _WantsBlocks) for each in listeners):
        return "blocks"
    return "chunks" if listeners else ""


def with_streaming(graph: Any, streaming: str, show: Callable[[str], None]) -> Any:
    if not streaming:
        return graph
    return graph.with_config(callbacks=[_BlockListener(show) if streaming == "blocks" else _ChunkListener(show)])
