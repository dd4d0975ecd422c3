"""The executors that a design is made of. `stepscope.blueprint.builtins` is their public name.

Every stored run holds these classes' names and a fingerprint of each of their methods. The fingerprint covers a
method's bytecode, the global and attribute names that it uses, and its docstring. So even tidying a method makes
users' runs report changed code when they resume. Change one only to change what it does.
"""

from collections.abc import Callable

from stepscope.design.builtins.basic import Delay, Expression, FanIn, Output, SetState, Switch, Template
from stepscope.design.builtins.forms import Request
from stepscope.design.builtins.http import Http
from stepscope.design.builtins.model import Model
from stepscope.design.builtins.python import from_file
from stepscope.design.formulas import Condition
from stepscope.graph.executors import Node

BUILTIN_CLASSES: dict[str, Callable[..., Node]] = {
    "request": Request,
    "expression": Expression,
    "template": Template,
    "set_state": SetState,
    "switch": Switch,
    "fan_in": FanIn,
    "delay": Delay,
    "http": Http,
    "model": Model,
    "output": Output,
}
"""Each built-in's class, by the name after `use:`. A `workflow` has none: it becomes a SubWorkflow."""

__all__ = [
    "BUILTIN_CLASSES",
    "Condition",
    "Delay",
    "Expression",
    "FanIn",
    "Http",
    "Model",
    "Output",
    "Request",
    "SetState",
    "Switch",
    "Template",
    "from_file",
]
