"""The other frameworks whose workflows Stepscope debugs. Nothing here imports one until it is asked to."""

import importlib
import importlib.util
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from stepscope.errors import StepscopeError

_ABSENT = "not installed"


@dataclass(frozen=True)
class Framework:
    name: str
    extra: str
    module: str
    """Its own top-level module, and the name of our package for it."""
    distribution: str
    tested: str
    """The major and minor version."""
    signs: tuple[str, ...]
    """A file that imports a module whose name begins so uses it."""

    @property
    def version(self) -> str:
        try:
            return metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            return _ABSENT

    @property
    def _way_to_tested(self) -> str:
        return f"pip install '{self.distribution}=={self.tested}.*'"

    def warnings(self) -> list[str]:
        if self.version.startswith(f"{self.tested}."):
            return []
        return [
            f"Stepscope is tested with {self.name} {self.tested}, not {self.version}. "
            f"If something looks wrong, try: {self._way_to_tested}"
        ]

    def cannot(self) -> dict[str, str]:
        return {
            "audit": f"The audit replays Stepscope's own engine, so it cannot check a {self.name} workflow.",
            "effects": f"{self.name} makes its own calls to models and tools, so none is recorded or reused.",
            "fleet": "Only Stepscope's own workflows run on a fleet.",
        }

    def changed(self, name: str) -> StepscopeError:
        return StepscopeError(
            f"{self.name} {self.version} has no {name}, which Stepscope needs in order to follow a run. "
            f"Update Stepscope, or go back to the tested version: {self._way_to_tested}"
        )

    def require(self, holder: Any, *names: str) -> None:
        for name in names:
            if not hasattr(holder, name) and name not in getattr(holder, "__annotations__", ()):
                raise self.changed(f"{getattr(holder, '__name__', type(holder).__name__)}.{name}")

    def adapter(self) -> Any:
        """Our `subject` module for it. Importing that installs the hooks."""
        if self.version == _ABSENT or importlib.util.find_spec(self.module) is None:
            raise StepscopeError(
                f"it uses {self.name}, which is not installed beside Stepscope. "
                f"Install it with: pip install 'stepscope[{self.extra}]'"
            )
        try:
            return importlib.import_module(f"stepscope.adapters.{self.module}.workflow")
        except ImportError as error:
            if not (error.name or "").startswith(self.module):
                raise
            raise self.changed(str(error).partition(" (")[0].removeprefix("cannot import name ")) from None


AGENT_FRAMEWORK = Framework(
    "Agent Framework", "agent-framework", "agent_framework", "agent-framework-core", "1.26", ("agent_framework",)
)
LANGGRAPH = Framework(
    "LangGraph", "langgraph", "langgraph", "langgraph", "1.3", ("langgraph", "langchain.agents", "deepagents")
)
FRAMEWORKS = (AGENT_FRAMEWORK, LANGGRAPH)


def framework_of(item: object) -> Framework | None:
    """The one that an object is from."""
    modules = [cls.__module__ for cls in type(item).__mro__]
    return next((each for each in FRAMEWORKS if any(name.startswith(each.module) for name in modules)), None)


class ForeignWorkflow(StepscopeError):
    """A target turned out to be another framework's, although its imports did not show it."""
