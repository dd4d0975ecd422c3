"""The shape of a design. The reader follows it, and design.schema.json is written from it:

python -m stepscope.design.model.schema > resources/stepscope_resources/design.schema.json
"""

import json
from typing import Any

from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.model.design import VERSION
from stepscope.design.model.object_schema import object_schema
from stepscope.values.schemas import Schema

REDUCERS = ("add", "append", "merge")

TEXT: Schema = {"type": "string"}
_IDS: Schema = {"anyOf": [TEXT, {"type": "array", "items": TEXT, "minItems": 1}]}

RETRY = object_schema(
    attempts={"type": "integer", "minimum": 1, "default": 3, "description": "Tries in all."},
    delay={"type": "number", "minimum": 0, "default": 0.5, "description": "Seconds before the second try."},
    backoff={"type": "number", "minimum": 1, "default": 2, "description": "How many times longer each wait is."},
    max_delay={"type": "number", "minimum": 0, "default": 60, "description": "The longest wait, in seconds."},
)
EXECUTOR = object_schema(
    "use",
    use=TEXT | {"description": "A built-in's name, or file.py:Name relative to this file."},
    **{"with": {"type": "object", "description": "The executor's arguments."}},
    retry=RETRY,
    timeout={"type": "number", "exclusiveMinimum": 0, "description": "Seconds for each try."},
    was=_IDS | {"description": "Earlier ids, so that older checkpoints can be rehydrated."},
)
EDGE = object_schema(
    "from",
    "to",
    **{"from": _IDS | {"description": "A list waits for one message from each."}},
    to=_IDS | {"description": "A list gives each a copy."},
    when=TEXT | {"format": "expression", "description": "A condition on `message`."},
)
SHARED_KEY = object_schema(
    initial={"description": "The value at step 0."},
    reducer=TEXT | {"enum": list(REDUCERS), "description": "How merged values are combined."},
    checkpointed={"type": "boolean", "default": True},
)
POINT: Schema = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}


def design_schema(executor: Schema, edge: Schema) -> Schema:
    return object_schema(
        "stepscope",
        stepscope={"type": "integer", "enum": [VERSION], "description": "The version of the format."},
        name=TEXT | {"description": "The file's name by default."},
        start=TEXT | {"description": "The id of the executor that gets the input."},
        input={"description": "The input of a run that is given none."},
        shared={"type": "object", "additionalProperties": SHARED_KEY},
        executors={"type": "object", "additionalProperties": executor},
        edges={"type": "array", "items": edge},
        layout={"type": "object", "additionalProperties": POINT},
    )


def _lenient(part: Any) -> Any:
    """Widens a schema to accept what the reader does: any scalar is text, and null is an empty collection."""
    if isinstance(part, list):
        return [_lenient(each) for each in part]
    if not isinstance(part, dict):
        return part
    wider = {key: _lenient(value) for key, value in part.items()}
    if part.get("type") == "string" and "enum" not in part:
        wider["type"] = ["string", "number", "boolean"]
    elif part.get("type") in ("object", "array") and not part.get("required") and not part.get("minItems"):
        wider["type"] = [part["type"], "null"]
    return wider


def editor_schema() -> Schema:
    """The schema that text editors use for completion and checking."""
    arguments = []
    for name, entry in BUILTINS.items():
        required = ["with"] if entry.required else []
        arguments.append(
            {
                "if": {"properties": {"use": {"const": name}}, "required": ["use"]},
                "then": {"properties": {"with": entry.parameters}, "required": required},
            }
        )
    use = EXECUTOR["properties"]["use"] | {"anyOf": [{"enum": list(BUILTINS)}, {"pattern": r"\.py:[^:]+$"}]}
    executor = EXECUTOR | {"properties": EXECUTOR["properties"] | {"use": use}, "allOf": arguments}
    whole = design_schema(executor, EDGE) | {"required": ["stepscope", "start", "executors"]}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Stepscope design", **_lenient(whole)}


if __name__ == "__main__":
    print(json.dumps(editor_schema(), indent=2))
