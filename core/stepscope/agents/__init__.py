"""The parts of a long-running agent: model calls, a plan, artifacts and memory. All of them survive going back."""

from stepscope.agents.artifacts import Artifact
from stepscope.agents.endpoint import ModelError
from stepscope.agents.memory import Memory, Recollection
from stepscope.agents.model import Model
from stepscope.agents.plan import Plan, PlanStep
from stepscope.agents.replies import Reply, ToolCall

__all__ = ["Artifact", "Memory", "Model", "ModelError", "Plan", "PlanStep", "Recollection", "Reply", "ToolCall"]
