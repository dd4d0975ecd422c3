"""The config and context of another framework's run: as a person gives them, and as checkpoints keep them."""

import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import msgspec

from stepscope.errors import StepscopeError, ValueRefused
from stepscope.history.document import CheckpointDocument
from stepscope.values.codec import Codec
from stepscope.values.display import plain, preview
from stepscope.values.parts import follow
from stepscope.values.paths import Steps, format_steps
from stepscope.values.schemas import Schema, parse_json
from stepscope.values.secrets import (
    PLACEHOLDER,
    current_value,
    masked,
    masked_reversibly,
    name_of,
    secret,
    unmasked,
    variable_of,
)
from stepscope.values.tree import MISSING, Tree, storable_text
from stepscope.values.user_types import is_model

OPTION_NAMES = ("config", "context")
NOT_STORED = "${not stored}"
"""In place of a secret that no environment variable holds, or of an object that is not data."""

_MAX_DEPTH = 20
_VARIABLES = "secrets"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRET_KEY = re.compile(
    r"(((api|access|private|secret)[_-]?key|secret|password|cookie)s?|passwd|passphrase|token|authorization)$",
    re.IGNORECASE,
)

Options = dict[str, dict[str, Any]]
"""A JSON object for each of OPTION_NAMES that a run has."""


class GivenOptions(msgspec.Struct, frozen=True):
    """The options with which a person opens a run."""

    new: Options = {}
    """Each replaces the one that the checkpoint has, if the run goes on from one."""
    earlier: Options = {}
    """Those that were given before. They only supply the secrets that a checkpoint could not keep."""
    thread: str = ""
    """For a load: the first run of the thread that the run joins. Empty if it begins a new one."""


NO_OPTIONS = GivenOptions()


def parse_option(name: str, text: str) -> dict[str, Any]:
    try:
        data = parse_json(text)
    except ValueRefused as error:
        raise ValueRefused(f"The {name} cannot be read. {error}") from None
    if not isinstance(data, dict):
        raise ValueRefused(f"The {name} must be a JSON object, not {preview(Codec().encode(data))}.")
    return data


def parse_options(config: str | None, context: str | None) -> Options:
    texts = {"config": config, "context": context}
    return {name: parse_option(name, text) for name, text in texts.items() if text is not None}


def as_data(value: Any, depth: int = 0) -> Any:
    """What a script passed as an option, as JSON data. Objects that are none become NOT_STORED."""
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, str):
        return storable_text(str.__str__(value))
    if depth > _MAX_DEPTH:
        return NOT_STORED
    if isinstance(value, (list, tuple)):
        return [as_data(item, depth + 1) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    elif is_model(type(value)) and depth == 0:  # deeper ones are mostly clients
        value = dict(value)
    if isinstance(value, dict):
        return {storable_text(str(key)): as_data(item, depth + 1) for key, item in value.items()}
    return NOT_STORED


def with_texts(data: Any, change: Callable[[str, Steps], Any], steps: Steps = ()) -> Any:
    """JSON data with each text changed. `change` is also told where the text is."""
    if isinstance(data, dict):
        return {key: with_texts(item, change, (*steps, key)) for key, item in data.items()}
    if isinstance(data, list):
        return [with_texts(item, change, (*steps, index)) for index, item in enumerate(data)]
    if isinstance(data, str):
        return change(data, steps)
    return data


def _is_password(field: Any) -> bool:
    """Whether a field's schema is that of a SecretStr, or of a union, list or dict of them."""
    if not isinstance(field, dict):
        return False
    inner = (*field.get("anyOf", ()), field.get("items"), field.get("additionalProperties"))
    return field.get("format") == "password" or any(map(_is_password, inner))


def _declared_secrets(part: Any) -> Iterator[str]:
    """The names of the secret fields in a schema, at any depth."""
    if isinstance(part, dict):
        if isinstance(fields := part.get("properties"), dict):
            yield from (key for key, field in fields.items() if _is_password(field))
        part = list(part.values())
    if isinstance(part, list):
        for inner in part:
            yield from _declared_secrets(inner)


def is_named_a_secret(name: str) -> bool:
    return _SECRET_KEY.search(name) is not None


def is_under_secret_key(steps: Steps, declared: Collection[str] = ()) -> bool:
    return any(step in declared or is_named_a_secret(str(step)) for step in steps)


def with_secret_fields(schema: Any, key: str = "") -> Any:
    """The schema, with the format `password` for each text whose key makes it a secret. It describes `key`."""
    if not isinstance(schema, dict):
        return schema
    marked = dict(schema)
    if schema.get("type") == "string" and is_named_a_secret(key):
        marked["format"] = "password"
    if "anyOf" in schema:
        marked["anyOf"] = [with_secret_fields(option, key) for option in schema["anyOf"]]
    if "items" in schema:
        marked["items"] = with_secret_fields(schema["items"], key)
    if "properties" in schema:
        marked["properties"] = {name: with_secret_fields(field, name) for name, field in schema["properties"].items()}
    if "$defs" in schema:
        marked["$defs"] = {name: with_secret_fields(part) for name, part in schema["$defs"].items()}
    return marked


def stored_form(options: Options, schemas: Mapping[str, Schema]) -> dict[str, Tree]:
    """The entries of a document's `resume` section."""
    secret_keys = {key for schema in schemas.values() for key in _declared_secrets(schema)}
    variables: set[str] = set()

    def mask(text: str, steps: Steps) -> str:
        shown, removed = masked_reversibly(text, by_name=True)
        if text and not removed and is_under_secret_key(steps, secret_keys):
            return NOT_STORED
        lost = {label for each, label in removed.items() if label != each.name or each.text != current_value(label)}
        variables.update(set(removed.values()) - lost)
        return str(unmasked(shown, dict.fromkeys(lost, NOT_STORED)))

    entries = {name: Codec().encode(data, f"The {name}") for name, data in with_texts(options, mask).items()}
    if variables:
        entries[_VARIABLES] = sorted(variables)
    return entries


def without_options(section: Mapping[str, Tree]) -> dict[str, Tree]:
    return {key: item for key, item in section.items() if key not in (*OPTION_NAMES, _VARIABLES)}


def stored_options(document: CheckpointDocument) -> dict[str, Tree]:
    """Those of a checkpoint, with their secrets masked."""
    section: Mapping[str, Tree] = document.get("resume") or {}
    return {name: section[name] for name in OPTION_NAMES if name in section}


def shown_options(document: CheckpointDocument) -> Options:
    return {name: plain(tree) for name, tree in stored_options(document).items()}


def options_for(given: GivenOptions, document: CheckpointDocument | None = None) -> Options:
    """What a run gets, with its secrets put back. It goes on from `document`, if there is one."""
    options = given.new
    needed: Collection[str] = ()
    if document is not None and "resume" in document:
        options = shown_options(document) | given.new
        needed = document["resume"].get("secrets", ())

    def restore(text: str, steps: Steps) -> Any:
        advice = f"give the {steps[0]} again"
        if NOT_STORED in text:
            raise StepscopeError(
                f"{format_steps(steps)} was not stored, as it is a secret or no plain data. To go on, {advice}. "
                "A secret that an environment variable holds need not be given again."
            )
        labels = PLACEHOLDER.findall(text)
        for label in labels:
            if label in needed and not current_value(label):
                where = format_steps(steps)
                raise StepscopeError(
                    f"{where} held the value of {variable_of(label)}, which is not set. Set it, or {advice}."
                )
        if is_under_secret_key(steps) and (variable := _VARIABLE.fullmatch(text)):
            return secret(variable[1])  # whatever its name, it is masked from now on
        return unmasked(text, {label: current_value(label) for label in labels if label in needed or _is_secret(label)})

    restored: Options = with_texts(with_earlier_secrets(GivenOptions(options, given.earlier)), restore)
    return restored


def _is_secret(label: str) -> bool:
    value = current_value(name_of(label))
    return bool(masked(value) != value)


def with_earlier_secrets(given: GivenOptions) -> Options:
    """The new options, with what the earlier ones have in each place that was not stored."""

    def fill(text: str, steps: Steps) -> Any:
        earlier = follow(given.earlier, steps) if NOT_STORED in text else MISSING
        return text if earlier is MISSING else earlier

    filled: Options = with_texts(given.new, fill)
    return filled


def has_gaps(data: Mapping[str, Any]) -> bool:
    """Whether something in one option, or in several, was not stored."""
    return NOT_STORED in repr(data)
