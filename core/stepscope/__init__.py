"""Stepscope: checkpointed workflows that can be run, stopped, and taken back to any step.

The public API is `__all__` here and in `stepscope.reducers`, `.agents`, `.testing` and `.blueprint.builtins`.
"""

from os import PathLike

from stepscope import reducers
from stepscope.engine.launch import rehydrate, resume, start
from stepscope.engine.run import Run
from stepscope.errors import BuildError, ChangedCodeError, LeaseRefused, RecordConflict, StepscopeError
from stepscope.graph.builder import WorkflowBuilder
from stepscope.graph.context import Context, revisable
from stepscope.graph.executors import Executor, Retry, executor
from stepscope.graph.handlers import handler
from stepscope.graph.ports import RequestPort
from stepscope.graph.workflow import SubWorkflow, Workflow
from stepscope.history.checkpoint import Checkpoint, Request
from stepscope.history.manager import CheckpointManager
from stepscope.history.records import Status
from stepscope.history.store import Lease, Record, Store
from stepscope.runtime.events import (
    CustomEvent,
    ExecutorFailed,
    RequestInfo,
    RunError,
    SuperstepCompleted,
    TextStreamed,
    WorkflowOutput,
)
from stepscope.values.secrets import secret
from stepscope.values.user_types import StoredObject, register_type

__all__ = [
    "BuildError",
    "ChangedCodeError",
    "Checkpoint",
    "CheckpointManager",
    "Context",
    "CustomEvent",
    "Executor",
    "ExecutorFailed",
    "Lease",
    "LeaseRefused",
    "Record",
    "RecordConflict",
    "Request",
    "RequestInfo",
    "RequestPort",
    "Retry",
    "Run",
    "RunError",
    "Status",
    "StepscopeError",
    "Store",
    "StoredObject",
    "SubWorkflow",
    "SuperstepCompleted",
    "TextStreamed",
    "Workflow",
    "WorkflowBuilder",
    "WorkflowOutput",
    "executor",
    "handler",
    "load_design",
    "reducers",
    "register_type",
    "rehydrate",
    "resume",
    "revisable",
    "secret",
    "start",
]


def load_design(path: str | PathLike[str]) -> Workflow:
    """Build the workflow that a design's YAML file describes. This imports the Python files that it uses."""
    from stepscope.design import loading  # late, since the YAML parser is slow to import

    return loading.load_design(path)
