"""Where in history a request was asked, and by whom."""

import bisect
import re
from typing import NamedTuple

from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.navigation.tree import Segment
from stepscope.errors import NotFoundError, StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.history.document import CheckpointData
from stepscope.history.ids import request_id
from stepscope.history.reader import Reader
from stepscope.history.requests import StoredRequest

_STEP_OF_SLOT = re.compile(r"([0-9]{1,9})\.")


class RequestOrigin(NamedTuple):
    """The checkpoint at which a request was asked, and the branch that asked it."""

    segment: Segment
    checkpoint: str


def find_origin(catalog: Catalog, request: StoredRequest) -> RequestOrigin:
    """If that checkpoint was pruned, the next one that is left. Raises StepscopeError if there is none."""
    tree = catalog.tree(request.run)
    slot = request.record.slot
    segment = next((each for each in tree.segments if request_id(each.run, each.branch, slot) == request.id), None)
    step = _step_of(request)
    if segment is None or step is None or not (line := tree.line(segment)):
        raise NotFoundError(f"The checkpoint at which request {request.id} was asked is not in the store.")
    if request.record.call:
        step -= 1  # the step of a call in doubt has not ended

    def step_at(checkpoint: str) -> int:
        return catalog.reader.info(checkpoint).step

    after = bisect.bisect_right(line, step, key=step_at)
    is_stored = after > 0 and step_at(line[after - 1]) == step
    position = after - 1 if is_stored else min(after, len(line) - 1)
    return RequestOrigin(segment, line[position])


def origin_text(catalog: Catalog, request: StoredRequest) -> str:
    """As in `Asked by write, at step 2 of run 3`."""
    try:
        checkpoint = catalog.reader.checkpoint_data(find_origin(catalog, request).checkpoint)
        asker = _asker(catalog.reader, checkpoint, request)
    except StepscopeError:  # the request can be answered all the same
        asker = request.record.port
    run = catalog.run_name(request.run)
    step = _step_of(request)
    if step is None:
        return f"Asked by {asker}, in {run}"
    return f"Asked by {asker}, at step {step:,} of {run}"


def _step_of(request: StoredRequest) -> int | None:
    match = _STEP_OF_SLOT.match(request.record.slot)
    return int(match[1]) if match else None


def _asker(reader: Reader, checkpoint: CheckpointData, request: StoredRequest) -> str:
    """A port only passes on what an executor sent it. Any other node asks for itself."""
    names = NodeNames(reader.topology(checkpoint))
    port = request.record.port
    if port in names.nodes and names.nodes[port].kind == "port":
        return names.name(_sender(reader, checkpoint, request.record.slot) or port)
    return names.name(port)


def _sender(reader: Reader, checkpoint: CheckpointData, slot: str) -> str:
    """Empty if no executor sent it, as with the run's input."""
    match checkpoint.document["requests"].get(slot):
        case {"from": [str(sent_at), int(index)]}:
            messages = reader.record(sent_at).messages
            if 0 <= index < len(messages):
                return messages[index].source
    return ""
