"""Which answers are in the store for a run's next step."""

from stepscope.debug.navigation.catalog import Catalog
from stepscope.history.document import CheckpointData
from stepscope.history.effects import doubt_slots
from stepscope.history.ids import request_id
from stepscope.history.records import RequestRecord
from stepscope.values.tree import Tree


def answered_at(catalog: Catalog, run: str, checkpoint: CheckpointData) -> list[tuple[str, Tree]]:
    """The answers that the run's next step after `checkpoint` will deliver, with their ports."""
    if catalog.request_index.doubts_of(run):
        return []  # that step waits for a decision about a call
    return stored_answers(catalog, run, checkpoint)


def stored_answers(catalog: Catalog, run: str, checkpoint: CheckpointData) -> list[tuple[str, Tree]]:
    """The same, even if that step cannot be taken yet."""
    found = []
    asked = checkpoint.document["requests"]
    slots = catalog.request_index.answered_slots(run)
    for slot in filter(slots.__contains__, asked):
        request = catalog.requests.get(request_id(run, catalog.run(run).branch, slot))
        if request is not None and request.answer is not None and not request.answer.closed:
            found.append((asked[slot]["port"], request.answer.value))
    return found


def has_been_decided(catalog: Catalog, run: str, checkpoint: CheckpointData) -> bool:
    """Whether the run's next step after `checkpoint` had calls in doubt, and a person has decided them all."""
    prefix = request_id(run, catalog.run(run).branch, doubt_slots(checkpoint.step))
    asked = catalog.record_store.raw(RequestRecord, run, first=prefix, last=prefix + "~")
    return bool(asked) and all(each.key in catalog.requests and each.key not in catalog.open_requests for each in asked)


def has_answer_to_take(catalog: Catalog, run: str) -> bool:
    """Whether the run's next step would deliver an answer, or act on a decision about a call."""
    head = catalog.reader.checkpoint_data(catalog.run(run).head)
    return bool(answered_at(catalog, run, head)) or has_been_decided(catalog, run, head)
