"""What a design is made of. Exported Python imports these names, so they are public."""

from stepscope.blueprint.builtins.basic import Delay, Expression, FanIn, Output, SetState, Switch, Template
from stepscope.blueprint.builtins.forms import Request
from stepscope.blueprint.builtins.http import Http
from stepscope.blueprint.builtins.model import Model
from stepscope.blueprint.builtins.python import from_file
from stepscope.blueprint.formulas import Condition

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
