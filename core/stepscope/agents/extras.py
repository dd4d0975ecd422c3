"""Libraries that are imported only when they are used."""

import importlib
from typing import Any

import stepscope as ss


def library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ss.StepscopeError(
            f"This needs the package {error.name}. Install it with: pip install 'stepscope[{extra}]'"
        ) from None
