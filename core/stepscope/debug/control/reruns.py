"""What the user is asked before a script is run again, which is the only way to new objects for one of its runs."""

from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.values.display import counted


class RerunDeclined(StepscopeError):
    """The error for a command that needs a script to be run again, when the user has not agreed to that."""

    def __init__(self, question: str) -> None:
        super().__init__("The script was not run again.")
        self.question = question


def rerun_question(script: Target, run_number: int) -> str:
    earlier = ""
    if run_number > 1:
        earlier = f", including {counted(run_number - 1, 'earlier run')},"
    return (
        f"This runs {script.title} again from the top, up to where it starts this run. "
        f"All that it does before then{earlier} happens again. Its own checkpoint store is not written to."
    )
