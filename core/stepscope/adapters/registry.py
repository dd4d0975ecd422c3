"""The other frameworks that Stepscope debugs. To add one, write its folder and list it here."""

from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.adapters.framework import Framework
from stepscope.adapters.langgraph.framework import LANGGRAPH

FRAMEWORKS = (AGENT_FRAMEWORK, LANGGRAPH)

PROJECT_FORMATS = {each: each.projects for each in FRAMEWORKS if each.projects is not None}
MANIFEST_NAMES = [projects.file_name for projects in PROJECT_FORMATS.values()]


def framework_of(item: object) -> Framework | None:
    """The one that an object is from."""
    modules = [cls.__module__ for cls in type(item).__mro__]
    return next((each for each in FRAMEWORKS if any(name.startswith(each.module) for name in modules)), None)
