"""What Stepscope knows of Agent Framework without importing it."""

import os
from pathlib import Path

from stepscope.adapters.framework import Framework, beginning_of
from stepscope.history.stores.json_directory import MARKER

_MAX_FILES_TRIED = 20
_MODULES_WITH_CALLS = (
    "agent_framework._agents",
    "agent_framework._clients",
    "agent_framework._middleware",
    "agent_framework._tools",
    "agent_framework._workflows._executor",
    "agent_framework._workflows._functional",
    "agent_framework._workflows._state",
    "agent_framework._workflows._workflow",
    "agent_framework._workflows._workflow_context",
    "agent_framework_orchestrations._handoff",
)


def _find_store(path: Path) -> Path | None:
    """The folder of a FileCheckpointStorage. One of its files stands for it."""
    if path.suffix == ".json" and path.name != MARKER and _is_checkpoint_file(path):
        path = path.parent
    if os.path.isdir(path) and _is_checkpoint_folder(path):
        return path
    return None


def _is_checkpoint_file(file: Path) -> bool:
    return os.path.isfile(file) and b"graph_signature_hash" in beginning_of(file).replace(b"\0", b"")


def _is_checkpoint_folder(folder: Path) -> bool:
    if os.path.exists(folder / MARKER):
        return False
    return any(map(_is_checkpoint_file, sorted(folder.glob("*.json"))[:_MAX_FILES_TRIED]))


AGENT_FRAMEWORK = Framework(
    name="Agent Framework",
    extra="agent-framework",
    module="agent_framework",
    distribution="agent-framework-core",
    oldest="1.13",
    tested="1.26",
    import_prefixes=("agent_framework",),
    workflow_types=("Workflow", "WorkflowBuilder"),
    builder_suffixes=("Builder",),
    find_store=_find_store,
    response_modules=("agent_framework.",),
    call_hooks=tuple((name, "stepscope.adapters.agent_framework.calls.hooks") for name in _MODULES_WITH_CALLS),
)
