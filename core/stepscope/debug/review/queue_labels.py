"""What the queue says about a request."""

import contextlib
from typing import NamedTuple

from stepscope.debug.control.matching import workflow_title
from stepscope.debug.navigation.catalog import Catalog
from stepscope.debug.queries.earlier_answers import request_answer_text
from stepscope.debug.review.wording import request_title
from stepscope.errors import StepscopeError
from stepscope.graph.node_names import NodeNames
from stepscope.history.records import TopologyRecord
from stepscope.history.requests import StoredRequest

_LONGEST_ANSWER = 120
_IN_DOUBT = "call in doubt"


class _Workflow(NamedTuple):
    title: str
    names: NodeNames


class QueueLabels:
    """The words for where the requests of one store come from."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._workflows: dict[tuple[str, str], _Workflow] = {}
        """By a run's stored workflow name and target."""

    def _workflow_of(self, run: str) -> _Workflow:
        info = self._catalog.runs.get(run)
        if info is None:
            return _Workflow("(damaged)", NodeNames())
        record = info.record
        key = record.workflow, record.target
        if key not in self._workflows:
            self._workflows[key] = _Workflow(record.workflow, NodeNames())
            with contextlib.suppress(StepscopeError):  # then its stored names will do
                for _, stored in self._catalog.record_store.read(TopologyRecord, record.root, limit=1):
                    title = workflow_title(stored.topology, record.target)
                    self._workflows[key] = _Workflow(title, NodeNames(stored.topology))
        return self._workflows[key]

    def place(self, request: StoredRequest) -> str:
        """The workflow and the port, and whether it is about a call in doubt."""
        workflow = self._workflow_of(request.run)
        place = f"{workflow.title} › {workflow.names.name(request.record.port)}"
        if request.record.call:
            return f"{place} · {_IN_DOUBT}"
        return place

    def origin(self, request: StoredRequest) -> str:
        return f"{self.place(request)} · {self._catalog.run_name(request.run)}"


def title_and_answer(request: StoredRequest) -> tuple[str, str]:
    """A store can hold anything, and one request must not keep the others from being listed."""
    try:
        return request_title(request), who_answered_what(request)
    except (LookupError, TypeError, ValueError, AttributeError):
        return "A request with a damaged value", ""


def who_answered_what(request: StoredRequest) -> str:
    """Empty if it has no answer."""
    if request.answer is None:
        return ""
    said = request_answer_text(request.answer.value, request.record, _LONGEST_ANSWER)
    return " · ".join(filter(None, (request.answer.by, said)))
