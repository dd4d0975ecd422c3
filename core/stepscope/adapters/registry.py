"""The other frameworks that Stepscope debugs. To add one, write its folder and list it here."""

from stepscope.adapters.agent_framework.declarative_files import DeclarativeFiles
from stepscope.adapters.agent_framework.devui_folders import DevUIFolders
from stepscope.adapters.agent_framework.framework import AGENT_FRAMEWORK
from stepscope.adapters.framework import Framework
from stepscope.adapters.langgraph.framework import LANGGRAPH
from stepscope.adapters.langgraph.project import LangGraphProjects
from stepscope.adapters.projects import ProjectFormat

FRAMEWORKS = (AGENT_FRAMEWORK, LANGGRAPH)

PROJECT_FORMATS: dict[ProjectFormat, Framework] = {
    LangGraphProjects(): LANGGRAPH,
    DeclarativeFiles(): AGENT_FRAMEWORK,
    DevUIFolders(): AGENT_FRAMEWORK,
}
MANIFEST_NAMES = [each.file_name for each in PROJECT_FORMATS if each.file_name]


def framework_of(item: object) -> Framework | None:
    """The one that an object is from."""
    modules = [cls.__module__ for cls in type(item).__mro__]
    return next((each for each in FRAMEWORKS if any(name.startswith(each.module) for name in modules)), None)
