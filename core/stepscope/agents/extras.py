"""Libraries that are imported only when they are used."""

import importlib
from typing import Any

import stepscope as ss


def import_extra(name: str, extra: str) -> Any:
    """Import the module `name`, or say that it comes with Stepscope's optional `extra`."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ss.StepscopeError(
            f"This needs the package {error.name}. Install it with: pip install 'stepscope[{extra}]'"
        ) from None
