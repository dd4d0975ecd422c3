"""Opens a request again when its answer made a step fail, so that a person can correct it."""

from stepscope.graph.topology import Topology
from stepscope.history.ids import request_id
from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.records import Failure
from stepscope.history.requests import read_requests, refusal
from stepscope.history.runs import read_run
from stepscope.values.tree import storable_text


def reopen_failed_answers(record_store: RecordStore, run_id: str) -> None:
    """Refuse each answer that the step which failed had given to the node that failed. Other answers stand."""
    run = read_run(record_store, run_id)
    if run.owned or not run.failures:
        return
    reader = Reader(record_store)
    head = reader.checkpoint_data(run.head)
    topology = reader.topology(head)
    undelivered = {request_id(run_id, run.branch, slot) for slot in head.document["requests"]}
    refusals = []
    for request in read_requests(record_store, run_id):
        if request.id not in undelivered or request.is_open:
            continue
        for failure in run.failures:
            if _got_answer(failure, request.record.port, topology):
                refusals.append(refusal(request, storable_text(str(failure))))
                break
    if refusals:
        record_store.call(record_store.store.append, refusals, {}, None)


def _got_answer(failure: Failure, asker: str, topology: Topology) -> bool:
    """A port sends its answer along its edges. Any other node that asks gets the answer itself."""
    node = topology.node(asker)
    if node is None or node.kind != "port":
        return failure.executor == asker
    targets = [edge.target for edge in topology.edges if edge.source == asker]
    return any(f"{failure.executor}/".startswith(f"{target}/") for target in targets)
