"""The executors that a design is made of. `stepscope.blueprint.builtins` is their public name."""

from stepscope.design.builtins.basic import Delay, Expression, FanIn, Output, SetState, Switch, Template
from stepscope.design.builtins.forms import Request
from stepscope.design.builtins.http import Http
from stepscope.design.builtins.model import Model
from stepscope.design.builtins.python import from_file
from stepscope.design.formulas import Condition

__all__ = [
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
