"""Writes the file of a new Python executor."""

import keyword
import sys
import unicodedata
from pathlib import Path

from stepscope.design.checking.catalogue import entry_for
from stepscope.design.model.catalogue_entry import CatalogueEntry
from stepscope.design.model.names import free_id, snake_case
from stepscope.errors import StepscopeError

_SKELETON = '''import stepscope as ss


class {name}(ss.Executor):
    """Counts its messages, and sends each on."""

    # These attributes are kept in every checkpoint.
    checkpointed = ("count",)

    # Parameters after `id` appear in the designer's properties.
    def __init__(self, id: str, prefix: str = "") -> None:
        super().__init__(id)
        self.prefix = prefix
        self.count = 0

    # The annotations say what it accepts and, in Context[...], what it sends.
    @ss.handler
    async def handle(self, message: str, ctx: ss.Context[str]) -> None:
        self.count += 1
        ctx.send(self.prefix + message)
'''


def write_skeleton(folder: Path, name: str) -> CatalogueEntry:
    """Writes a new file, which is numbered if its name is taken or would hide a module."""
    name = unicodedata.normalize("NFKC", name.strip())
    words = name.replace("-", " ").split()
    if len(words) > 1:
        name = "".join(word[0].upper() + word[1:] for word in words)
    if not name.isidentifier() or keyword.iskeyword(name) or name in ("ss", "str", "super"):
        raise StepscopeError(f"{name!r} cannot be the name of a class. Use letters and digits, as in PriceCheck.")
    libraries = {module.partition(".")[0] for module in list(sys.modules)} | sys.stdlib_module_names
    try:
        taken = libraries | {each.name.lower().removesuffix(".py") for each in folder.iterdir()}
        file = folder / f"{free_id(snake_case(name).strip('_') or 'executor', taken)}.py"
        with file.open("x", encoding="utf-8") as stream:
            stream.write(_SKELETON.format(name=name))
    except OSError as error:
        raise StepscopeError(f"No file can be written in {folder}: {error.strerror}.") from None
    return entry_for(f"{file.name}:{name}", folder)
