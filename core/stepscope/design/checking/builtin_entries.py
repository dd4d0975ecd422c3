"""What can be said about an executor without making it, and that for each built-in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stepscope.values.schemas import Schema


@dataclass(frozen=True)
class Types:
    label: str = "Any"
    classes: frozenset[str] | None = None
    """The classes that a value may have, or None if reading cannot tell."""
    fields: frozenset[str] | None = None
    """All the keys that it can have, if it is the answer to a form."""

    def could_reach(self, accepted: "Types") -> bool:
        if self.classes is None or accepted.classes is None:
            return True
        related = {("bool", "int"), ("int", "bool"), ("int", "float"), ("bool", "float")}
        return any(a == b or (a, b) in related for a in self.classes for b in accepted.classes)


def only(name: str) -> Types:
    return Types(name, frozenset([name]))


ANY = Types()
NOTHING = Types("nothing", frozenset())


@dataclass(frozen=True)
class Entry:
    use: str
    """What a design writes after `use:`."""
    title: str
    doc: str
    parameters: Schema
    """Of `with`. Text may have the format `expression`, `template`, `multiline` or `design-file`."""
    accepts: Types = ANY
    sends: Types = ANY
    kind: Literal["executor", "port", "group"] = "executor"
    file: Path | None = None
    """None for a built-in."""
    line: int = 0

    @property
    def required(self) -> list[str]:
        return list(self.parameters.get("required", ()))


def record(*required: str, **properties: Schema) -> Schema:
    needed = {"required": list(required)} if required else {}
    return {"type": "object", "properties": properties, **needed, "additionalProperties": False}


def _text(description: str, format: str = "", **more: object) -> Schema:
    return {"type": "string", **({"format": format} if format else {}), "description": description, **more}


def _table(description: str, format: str = "") -> Schema:
    values = {"type": "string", **({"format": format} if format else {})}
    return {"type": "object", "additionalProperties": values, "description": description}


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
}
_NAMED_FIELD = record("name", name=_text("Its key in the answer."), **_FIELD, optional={"type": "boolean"})

BUILTINS = {
    entry.use: entry
    for entry in (
        Entry(
            "request",
            "Request",
            "Shows the message to a person, and sends on their answer.",
            record(
                answer=record(**_FIELD) | {"description": "A form with one value."},
                fields={"type": "array", "items": _NAMED_FIELD, "description": "A form whose answer is a mapping."},
            ),
            kind="port",
        ),
        Entry(
            "expression",
            "Expression",
            "Sends the value of an expression.",
            record("value", value=_text("What to send.", "expression")),
        ),
        Entry(
            "template",
            "Template",
            "Sends text with each {{ expression }} filled in.",
            record("text", text=_text("What to send.", "template")),
            sends=only("str"),
        ),
        Entry(
            "set_state",
            "Set state",
            "Writes shared keys, and sends the message on.",
            record(
                set=_table("The new value of each key.", "expression"),
                merge=_table("What to combine into each key with its reducer.", "expression"),
            ),
        ),
        Entry(
            "switch",
            "Switch",
            "Sends the message along its first edge whose condition holds, else along the one without a condition.",
            record(),
        ),
        Entry(
            "fan_in",
            "Fan-in",
            "Waits for one message on each of its edges, and sends them as one list.",
            record(),
            sends=only("list"),
        ),
        Entry(
            "delay",
            "Delay",
            "Waits, then sends the message on.",
            record("seconds", seconds={"type": "number", "minimum": 0}),
        ),
        Entry(
            "http",
            "HTTP request",
            "Calls a web address, and sends the response's status, headers and body.",
            record(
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
            sends=only("dict"),
        ),
        Entry(
            "model",
            "Model call",
            "Asks a chat model, and sends the text of its answer.",
            record(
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
            sends=only("str"),
        ),
        Entry(
            "workflow",
            "Sub-workflow",
            "Runs another design, and sends on its outputs.",
            record("file", file=_text("Relative to this file.", "design-file")),
            kind="group",
        ),
        Entry(
            "output",
            "Output",
            "Adds a value to the workflow's outputs.",
            record(value=_text("What to output.", "expression", default="message")),
            sends=NOTHING,
        ),
    )
}
