"""Which lines a live run stops before."""

import msgspec

from stepscope.runtime.lines.places import Outline


class LineBreakpoint(msgspec.Struct, frozen=True):
    """A line to stop before, if `condition` is true in its frame."""

    file: str
    """Without symbolic links."""
    line: int
    condition: str = ""
    outline: Outline = ()
    """Of the text that `line` counts in. The code that runs may be older."""
