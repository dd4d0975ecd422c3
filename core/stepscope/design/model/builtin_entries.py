"""The catalogue entry of each built-in."""

from stepscope.design.model.catalogue_entry import NOTHING, CatalogueEntry, MessageTypes, exact_type
from stepscope.design.model.object_schema import object_schema
from stepscope.values.schemas import Schema


def _string(format: str) -> Schema:
    if format:
        return {"type": "string", "format": format}
    return {"type": "string"}


def _text(description: str, format: str = "", **more: object) -> Schema:
    return {**_string(format), "description": description, **more}


def _table(description: str, format: str = "") -> Schema:
    return {"type": "object", "additionalProperties": _string(format), "description": description}


FIELD_TYPES = {
    "text": "str",
    "long_text": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "date": "date",
}
_FIELD: dict[str, Schema] = {
    "type": _text("What is asked for.", enum=list(FIELD_TYPES), default="text"),
    "title": _text("The label."),
    "description": _text("Help beside the field."),
    "minimum": {"type": "number"},
    "maximum": {"type": "number"},
    "choices": {"type": "array", "items": {"type": "string"}, "description": "The only texts allowed."},
    "default": {},
    "prefill": _text("What the form offers, worked out from the message.", "prefill"),
}
_NAMED_FIELD = object_schema("name", name=_text("Its key in the answer."), **_FIELD, optional={"type": "boolean"})

BUILTINS = {
    entry.use: entry
    for entry in (
        CatalogueEntry(
            "request",
            "Request",
            "Shows the message to a person, and sends on their answer.",
            object_schema(
                answer=object_schema(**_FIELD) | {"description": "A form with one value."},
                fields={"type": "array", "items": _NAMED_FIELD, "description": "A form whose answer is a mapping."},
            ),
            kind="port",
        ),
        CatalogueEntry(
            "expression",
            "Expression",
            "Sends the value of an expression.",
            object_schema("value", value=_text("What to send.", "expression")),
        ),
        CatalogueEntry(
            "template",
            "Template",
            "Sends text with each {{ expression }} filled in.",
            object_schema("text", text=_text("What to send.", "template")),
            sends=exact_type("str"),
        ),
        CatalogueEntry(
            "set_state",
            "Set state",
            "Writes shared keys, and sends the message on.",
            object_schema(
                set=_table("The new value of each key.", "expression"),
                merge=_table("What to combine into each key with its reducer.", "expression"),
            ),
        ),
        CatalogueEntry(
            "switch",
            "Switch",
            "Sends the message along its first edge whose condition holds, else along the one without a condition.",
            object_schema(),
        ),
        CatalogueEntry(
            "fan_in",
            "Fan-in",
            "Waits for one message on each of its edges, and sends them as one list.",
            object_schema(),
            accepts=MessageTypes("list[Any]"),
            sends=exact_type("list[Any]"),
        ),
        CatalogueEntry(
            "delay",
            "Delay",
            "Waits, then sends the message on.",
            object_schema("seconds", seconds={"type": "number", "minimum": 0}),
        ),
        CatalogueEntry(
            "http",
            "HTTP request",
            "Calls a web address, and sends the response's status, headers and body.",
            object_schema(
                "url",
                url=_text(
                    "Values may be filled into its path and query.", "template", examples=["https://example.com/a"]
                ),
                method=_text("The verb.", enum=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"], default="GET"),
                headers=_table("Sent with the request.", "template"),
                secret_headers=_table("Headers in which $NAME stands for an environment variable."),
                body=_text("What to send.", "expression"),
                body_format=_text("How the body is written.", enum=["json", "form", "text"], default="json"),
                allow_errors={"type": "boolean", "default": False, "description": "Send on any status, not only 2xx."},
                honours_idempotency_key={
                    "type": "boolean",
                    "default": False,
                    "description": "The server does a write once, however often it gets its Idempotency-Key header.",
                },
                max_age={"type": "number", "minimum": 0, "description": "Seconds for which a GET's answer is reused."},
            ),
            sends=exact_type("dict[str, Any]"),
        ),
        CatalogueEntry(
            "model",
            "Model call",
            "Asks a chat model, and sends the text of its answer.",
            object_schema(
                "model",
                model=_text("Its name at the endpoint.", examples=["my-model"]),
                prompt=_text("What it is asked.", "template", default="{{ message }}"),
                system=_text("Instructions that come first.", "template"),
                conversation={"type": "boolean", "default": False, "description": "Keep earlier turns, and send them."},
                base_url=_text(
                    "Any endpoint with OpenAI's API. By default OPENAI_BASE_URL, else OpenAI's.", title="Base URL"
                ),
                api_key_env=_text("The name of the environment variable that holds the key.", title="Key variable"),
                temperature={"type": "number", "minimum": 0},
                max_tokens={"type": "integer", "minimum": 1, "description": "The longest answer."},
                max_age={"type": "number", "minimum": 0, "description": "Seconds for which a cached answer is used."},
            ),
            sends=exact_type("str"),
        ),
        CatalogueEntry(
            "workflow",
            "Sub-workflow",
            "Runs another design, and sends on its outputs.",
            object_schema("file", file=_text("Relative to this file.", "design-file")),
            kind="group",
        ),
        CatalogueEntry(
            "output",
            "Output",
            "Adds a value to the workflow's outputs.",
            object_schema(value=_text("What to output.", "expression", default="message")),
            sends=NOTHING,
        ),
    )
}
