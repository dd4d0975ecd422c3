"""The signatures of users' functions, whose annotations may name what is imported only for type checkers."""

import importlib
import inspect
import re
from typing import Any


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except NameError:  # since Python 3.14, annotations are evaluated when they are first read
        keywords = {"annotation_format": importlib.import_module("annotationlib").Format.STRING}
        return inspect.signature(function, **keywords)


def is_required(parameter: inspect.Parameter) -> bool:
    is_variable = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variable


def words_in(annotation: Any) -> set[str]:
    """The names that an annotation is written with, whether it is a type or text."""
    return set(re.findall(r"\w+", str(annotation)))
