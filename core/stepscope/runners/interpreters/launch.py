"""How to start our code in a project's interpreter."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import stepscope_resources
from stepscope.runners.interpreters.interpreter import activated_variables
from stepscope_resources.home import cache_folder

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Launch:
    """The way to start our code in an interpreter that is not ours."""

    executable: str
    folders: tuple[str, ...]
    """Those in the user's cache that have our packages for it."""
    private: tuple[str, ...]
    """The modules in them that only our code may import."""

    def command(self, module: str) -> list[str]:
        """It calls `main` of one of our modules, with any arguments that are added."""
        ours = {
            "stepscope": str(_HERE.parents[2]),
            "stepscope_resources": str(Path(stepscope_resources.__file__).parents[1]),
        }
        settings = {"module": module, "ours": ours, "folders": self.folders, "private": self.private}
        return [self.executable, "-P", "-u", *_bytecode_options(), str(_HERE / "launcher.py"), json.dumps(settings)]

    def variables(self) -> dict[str, str]:
        return activated_variables(Path(self.executable))


def _bytecode_options() -> list[str]:
    """Python would write __pycache__ folders into the project's environment, and into ours."""
    if os.environ.get("PYTHONDONTWRITEBYTECODE") or os.environ.get("PYTHONPYCACHEPREFIX"):
        return []
    return ["-X", f"pycache_prefix={cache_folder() / 'bytecode'}"]
