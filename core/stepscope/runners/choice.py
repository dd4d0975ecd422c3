"""The one place that knows which backends there are."""

from stepscope.adapters.detection import survey
from stepscope.adapters.targets import parse_target
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.protocol import Runner
from stepscope.runners.subprocess.runner import SubprocessRunner
from stepscope.runners.switching import SwitchingRunner
from stepscope.runtime.live_output import Listener


def make_runner(
    store: str, listener: Listener, target: object = None, *, isolated: bool, watchful: bool = False, fleet: str = ""
) -> Runner:
    """With `watchful`, our own engine looks out for attributes that change but are in no checkpoint.

    `fleet` is the address of a Temporal server.
    """
    if fleet:
        from stepscope.runners.temporal.runner import TemporalRunner

        return TemporalRunner(store, listener, fleet)

    def kind_of(target: str) -> str:
        found = survey(parse_target(target))
        return "script" if found.is_script else "process" if isolated else "framework" if found.frameworks else "native"

    def make(kind: str) -> Runner:
        if kind == "framework":
            from stepscope.adapters.common.run import FrameworkRunner

            return FrameworkRunner(store, listener)
        if kind == "native":
            return InProcessRunner(store, listener, watchful=watchful)
        return SubprocessRunner(store, listener, role="script" if kind == "script" else "watchful" if watchful else "")

    return SwitchingRunner(kind_of, make, "process" if isolated else "native")
