"""Ready reducers for `WorkflowBuilder.add_shared`."""

from stepscope.graph.reducers import append, keep_last, merge

__all__ = ["append", "keep_last", "merge"]
