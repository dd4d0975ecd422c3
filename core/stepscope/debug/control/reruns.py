"""What the user is asked before a script is run again, which is the only way to new objects for one of its runs."""

from stepscope.adapters.targets import Target
from stepscope.errors import StepscopeError
from stepscope.history.document import CheckpointDocument, script_run_number
from stepscope.values.display import counted


class RerunDeclined(StepscopeError):
    """The error for a command that needs a script to be run again, when the user has not agreed to that."""

    def __init__(self, question: str) -> None:
        super().__init__("The script was not run again.")
        self.question = question


def rerun_question(script: Target, document: CheckpointDocument) -> str:
    run_number = script_run_number(document)
    replayed = ""
    if document["resume"].get("script_began"):
        replayed = "Its recorded model calls, tool calls and typed lines are replayed. "
    earlier = ""
    if run_number > 1:
        earlier = f", including {counted(run_number - 1, 'earlier run')},"
    return (
        f"This runs {script.title} again from the top, up to where it starts this run. "
        f"All that it does before then{earlier} happens again. {replayed}"
        "Its own checkpoint store is not written to."
    )
