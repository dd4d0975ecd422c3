"""What a design is made of. Exported Python imports these names, so they are public."""

from stepscope.design.builtins import (
    Condition,
    Delay,
    Expression,
    FanIn,
    Http,
    Model,
    Output,
    Request,
    SetState,
    Switch,
    Template,
    from_file,
)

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
