"""A short way to write the JSON schema of a mapping with fixed keys."""

from stepscope.values.schemas import Schema


def object_schema(*required: str, **properties: Schema) -> Schema:
    """The schema of a mapping that may have these properties and no others."""
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = list(required)
    schema["additionalProperties"] = False
    return schema
