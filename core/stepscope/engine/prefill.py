"""Works out what the form of a port's request offers."""

import os
from typing import Any

from stepscope.errors import ValueRefused
from stepscope.graph.ports import RequestPort, answer_type, prefill_function
from stepscope.runtime.answers import Prefill
from stepscope.runtime.failures import failure_of
from stepscope.values.annotations import label
from stepscope.values.codec import Codec
from stepscope.values.conversion import with_aliases
from stepscope.values.display import plain, preview
from stepscope.values.schemas import normalized, options_of, resolve
from stepscope.values.tree import Tree


def prefill_of(port: RequestPort, request: Tree, codec: Codec) -> Prefill:
    """A prefill is only a help, so one that fails is reported with the request, which is asked all the same."""
    prefill = prefill_function(port)
    if prefill is None:
        return Prefill()
    try:
        offered = prefill(codec.decode(request))
        return Prefill(Codec().encode(_as_form_data(port, offered, codec)))
    except Exception as error:
        failure = failure_of("", error)
        place = f" ({os.path.basename(failure.file)}, line {failure.line})" if failure.file else ""
        return Prefill(problem=f"The form could not be prefilled. {failure}{place}")


def _as_form_data(port: RequestPort, offered: Any, codec: Codec) -> Any:
    """Values that break the type's rules, such as a text that is too long, are left for the person to correct."""
    data = with_aliases(plain(codec.encode(offered, "The prefill")), port.response)
    schema = answer_type(port).schema
    kinds = {option.get("type") for option in options_of(resolve(schema, schema), schema)} - {"null"}
    has_right_shape = None in kinds or ("object" in kinds if isinstance(data, dict) else kinds != {"object"})
    if data is not None and not has_right_shape:
        raise ValueRefused(f"The answer is of type {label(port.response)}, but prefill gave {preview(data, 60)}.")
    return normalized(data, schema)
