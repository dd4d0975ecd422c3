"""From a stored answer, which has the type that the workflow asked for, back to what a person enters for it."""

from typing import Any

from stepscope.debug.queries.phrases import answer_text
from stepscope.errors import ValueRefused
from stepscope.history.records import RequestRecord
from stepscope.values import schemas
from stepscope.values.approvals.agent_framework import user_text_in
from stepscope.values.approvals.answers import typed_approval
from stepscope.values.codec import Codec
from stepscope.values.display import plain
from stepscope.values.parts import fields_of, items_of
from stepscope.values.summaries import decision_text
from stepscope.values.tree import MISSING, Tree


def as_entered(answer: Tree, request: RequestRecord) -> Any:
    """The JSON that gives this answer in the request's form. MISSING if the form cannot hold it."""
    schema = request.schema
    approval = typed_approval(request.data, schema)
    if approval and (decisions := approval.decisions_in(answer)):
        answer = Codec().encode(approval.answer_of(decisions))
    try:
        data = schemas.normalized(_simplified(answer, schema), schema)
        schemas.check(data, schema)
    except ValueRefused:
        return MISSING
    return data


def request_answer_text(answer: Tree, request: RequestRecord, limit: int) -> str:
    """With its request, an answer reads the same whether or not the workflow's code has converted it."""
    approval = typed_approval(request.data, request.schema)
    if approval and (decisions := approval.decisions_in(answer)):
        return ", ".join(decision_text(each, approval.outcomes, limit) for each in decisions)
    return answer_text(answer, limit, request.data)


def _simplified(tree: Tree, schema: schemas.Schema) -> Any:
    """A form asks for a chat message as text."""
    kind = schema.get("type")
    fields = fields_of(tree)
    if kind == "string" and (text := user_text_in(tree)) is not None:
        return text
    if kind == "array" and isinstance(schema.get("items"), dict) and items_of(tree):
        return [_simplified(item, schema["items"]) for item in items_of(tree)]
    if kind == "object" and fields:
        properties = schema.get("properties", {})
        return {name: _simplified(item, schemas.resolve(properties.get(name), schema)) for name, item in fields.items()}
    return plain(tree)
