"""The names in Agent Framework's checkpoints. They are part of its stored format, so this works without it."""

from stepscope.values.tree import Tree

EXECUTOR_STATE = "_executor_state"
EDGE_STATE = "_edge_state"
CHILD = "sub_workflow_checkpoint"
INTERNAL = "internal:"
"""Begins the source of the input, and of an answer."""


def is_run_argument(key: str) -> bool:
    """Whether a key of the shared state is the framework's own."""
    return key.startswith("_") and key.endswith("workflow_run_kwargs")


def request_entry(id: str, source: str, data: Tree, response_type: Tree) -> Tree:
    return {"id": id, "source": source, "data": data, "type": response_type}


def message_entry(source: str, target: str | None, data: Tree, request: Tree) -> Tree:
    return {"source": source, "target": target, "data": data, "request": request}


def frame_of(
    iteration: int, saved: str | None, messages: Tree, held: Tree, requests: Tree, values: dict[str, Tree]
) -> dict[str, Tree]:
    """All that a workflow needs in order to go on, but for its executors' and its shared state.

    `runs` has the events of each of a child's runs within its parent's step in progress.
    """
    return {
        "iteration": iteration,
        "saved": saved,
        "messages": messages,
        "held": held,
        "requests": requests,
        "arguments": {key: tree for key, tree in values.items() if is_run_argument(key)},
        "unsaved": [],
        "runs": [],
        "begun": False,
    }
