"""Other frameworks' stores, for viewing. They are only read; what they hold is copied into a store of our own."""

import hashlib
import os
from pathlib import Path

from stepscope.adapters.registry import FRAMEWORKS
from stepscope_resources.home import user_folder


def copy_for_viewing(location: str) -> str:
    """The copy's location, brought up to date; empty if `location` is no other framework's store."""
    for framework in FRAMEWORKS:
        if path := framework.find_store(Path(location)):
            from stepscope.adapters.copying import copy_runs  # late, as most stores are our own

            digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
            copy = user_folder() / "viewed" / f"{path.stem[:40]}-{digest}.db"
            copy_runs(framework.store_reader_module().read_runs(path), path, copy)
            return str(copy)
    return ""
