"""A failure's traceback for reading, with the frames of libraries folded."""

import re
from itertools import groupby

from stepscope.graph.code_owners import is_library
from stepscope.history.records import Failure

# A frame is its place and the lines that are indented below it. Within a group of exceptions, bars come first.
_FRAME_OR_LINE = re.compile(r'(?P<margin>[ |]+)File "(?P<file>.*)", line \d+, in .*\n(?:(?P=margin)  .*\n)*|.*\n')


def folded_traceback(failure: Failure) -> str:
    # Another interpreter has its libraries elsewhere, which the stored frames know.
    is_users = {frame.file: frame.is_users for frame in failure.frames}

    def is_folded(piece: re.Match[str]) -> bool:
        file = piece["file"]
        return file is not None and not is_users.get(file, not is_library(file))

    lines = []
    for folds, group in groupby(_FRAME_OR_LINE.finditer(failure.traceback.rstrip() + "\n"), is_folded):
        pieces = list(group)
        if folds:
            what = "1 frame of a library" if len(pieces) == 1 else f"{len(pieces):,} frames of libraries"
            lines.append(f"{pieces[0]['margin']}▸ {what}\n")
        else:
            lines += [piece[0] for piece in pieces]
    return "".join(lines).rstrip()
