"""What a project says to its framework's server, for Stepscope to do in the server's place."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class ServerSettings:
    """The settings of a project that apply to each of its workflows."""

    folder: Path = Path()
    """Where its manifest is."""
    store_index: Mapping[str, Any] | None = None
    """How its long-term store embeds items, as the framework's own store takes it."""
