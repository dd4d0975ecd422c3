"""The packages that our code needs in a project's interpreter. A library that the child process imports goes here.

Each is named with the versions that work there. These reach further back than those in pyproject.toml, since the
project's own copy of a package is the one that is used. Ours, in the user's cache, only fill the gaps.
"""

from typing import NamedTuple


class PackageSet(NamedTuple):
    """Packages that are set up together, with their dependencies."""

    name: str
    requirements: tuple[str, ...]


ALWAYS_USED = (
    "msgspec>=0.18.5",
    "pydantic>=2.7,<3",
    "typing-extensions>=4.6.1",
)
"""A project that has another version of one of these is refused."""

USED_BY_DESIGNS = (
    "beautifulsoup4>=4.11",
    "httpx>=0.23",
    "ruamel.yaml>=0.17.21,<0.20",
    "simpleeval>=1.0.6,<1.1",
)
"""Likewise, but only for a design."""

SOMETIMES_USED = (
    "jsonschema>=4.18",
    "python-dotenv>=1",
    "tzdata; sys_platform == 'win32'",
)
"""Few runs need these, and old versions mostly serve, so the project's are not checked."""

SHARED_MODULES = ("bs4", "dotenv", "httpx", "jsonschema", "msgspec", "pydantic", "ruamel", "typing_extensions")
"""The modules of the packages above that users' code may well import. It gets ours if the project has none."""

PRIVATE = (
    "filelock>=4.7",
    "platformdirs>=4",
    "zstandard>=0.23",
)
"""We always use our own copies of these, and users' code never sees those. Each is also the name of its module.

Only modules that the child imports as it starts may import them.
"""

BASE = PackageSet("base", (*ALWAYS_USED, *USED_BY_DESIGNS, *SOMETIMES_USED, *PRIVATE))
"""It serves any target, so that one set-up is enough to work offline."""

# Stepscope's extras. Each is set up when it is first needed, unless the project has it.
POSTGRES = PackageSet("postgres", ("psycopg[binary]>=3.2.1",))
MODELS = PackageSet("models", ("httpx2>=2.7", "numpy>=1.26", "openai>=3.14"))
EMBEDDINGS = PackageSet("embeddings", ("fastembed>=0.10",))

DEBUGPY = PackageSet("debugpy", ("debugpy>=1.8.17",))
"""Like an extra, it is set up only once the user asks to attach an editor."""

ALL_SETS = (BASE, POSTGRES, MODELS, EMBEDDINGS, DEBUGPY)
