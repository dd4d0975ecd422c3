"""Drafts and files. State holds a small reference, and the store holds each content once."""

import mimetypes
from dataclasses import dataclass
from pathlib import PurePath

import stepscope as ss
from stepscope.agents.value import AgentValue


@dataclass(frozen=True)
class Artifact(AgentValue):
    """A reference to a text or a file that is stored once, outside the checkpoints."""

    name: str
    media_type: str
    size: int
    """In bytes."""
    sha256: str

    @classmethod
    def store(cls, ctx: ss.Context, name: str, content: str | bytes, media_type: str | None = None) -> "Artifact":
        """Text is stored as UTF-8. Without `media_type`, the name's suffix tells it."""
        if not isinstance(name, str) or not name.strip():
            raise ss.StepscopeError(f"An artifact needs a name such as report.md, not {name!r}.")
        if not isinstance(content, (str, bytes, bytearray)):
            raise ss.StepscopeError(f"The artifact {name} must be text or bytes, not a {type(content).__name__}.")
        try:
            data = content.encode() if isinstance(content, str) else bytes(content)
        except UnicodeEncodeError as error:
            raise ss.StepscopeError(f"The artifact {name} has a lone surrogate at {error.start}.") from None
        fallback = "text/plain" if isinstance(content, str) else _ANY_BYTES
        media_type = media_type or _media_type(name) or fallback
        return cls(name, media_type, len(data), ctx.put_content(data))

    def read_bytes(self, ctx: ss.Context) -> bytes:
        content = ctx.get_content(self.sha256)
        return content.encode() if isinstance(content, str) else content

    def read_text(self, ctx: ss.Context, encoding: str = "utf-8") -> str:
        try:
            return self.read_bytes(ctx).decode(encoding)
        except UnicodeDecodeError as error:
            raise ss.StepscopeError(f"The artifact {self.name} is not {encoding} text: {error.reason}.") from None


_ANY_BYTES = "application/octet-stream"


def _media_type(name: str) -> str | None:
    """From Python's own table, since the system's would make a replay differ between machines."""
    suffix = PurePath(name).suffix.lower()
    if suffix == ".md":
        return "text/markdown"
    return mimetypes.MimeTypes().types_map[True].get(suffix)
