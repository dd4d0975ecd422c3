"""The variables that a frame shows."""

import inspect
import sys
from collections.abc import Mapping
from types import FrameType, ModuleType
from typing import Any

from stepscope.graph.object_fingerprints import is_variable

_SPOILS_COMPREHENSIONS = (3, 12) <= sys.version_info < (3, 12, 10)


def is_data_variable(name: str, value: Any) -> bool:
    return is_variable(name, value) and type(value) is not ModuleType and not callable(value)


def locals_of(frame: FrameType) -> Mapping[str, Any]:
    """In early releases of Python 3.12, reading those of a module or a class changes its comprehensions' variables."""
    code = frame.f_code
    if _SPOILS_COMPREHENSIONS and code.co_varnames and not code.co_flags & inspect.CO_OPTIMIZED:
        return {}
    return frame.f_locals


def variables_of(frame: FrameType) -> dict[str, Any]:
    """Without those that Python makes for itself."""
    variables = dict(locals_of(frame))
    if frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        variables.pop(".0", None)
        variables.pop("__class__", None)
        return variables
    if frame.f_code.co_name == "<module>":  # within a comprehension, Python 3.13 gives only the variables of that
        variables = frame.f_globals | variables
    return {name: value for name, value in variables.items() if is_data_variable(name, value)}
