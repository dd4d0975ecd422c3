"""The program that another interpreter runs to describe itself. It imports only the standard library.

It reads the names of modules from standard input, and prints one line of JSON. No module is imported to look for it.
"""

import importlib.util
import json
import platform
import sys
import sysconfig
from importlib import metadata
from importlib.machinery import PathFinder


def has_module(name: str) -> bool:
    """Of a dotted name, it looks as far as the first real package, since several libraries can share a namespace."""
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    for part in rest:
        if spec is None or spec.origin is not None:
            break
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec is not None


def version_of(distribution: str) -> str:
    """Empty if it is not installed."""
    try:
        return metadata.version(distribution) or ""
    except metadata.PackageNotFoundError:
        return ""


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    description = {
        "executable": sys.executable,
        "prefix": sys.prefix,
        "version": platform.python_version(),
        "build": f"{sysconfig.get_config_var('SOABI') or sys.implementation.cache_tag}-{sysconfig.get_platform()}",
        "packages": {name: version for name in asked["packages"] if (version := version_of(name))},
        "missing": [name for name in asked["modules"] if not has_module(name)],
    }
    print("\n" + json.dumps(description))
