"""The one place that knows which backends there are."""

from stepscope.backends.native import NativeBackend
from stepscope.backends.process import ProcessBackend
from stepscope.backends.protocol import Backend, Listener
from stepscope.backends.survey import survey
from stepscope.backends.switching import SwitchingBackend
from stepscope.backends.targets import parse_target


def make_backend(store: str, listener: Listener, *, isolated: bool, watchful: bool = False, fleet: str = "") -> Backend:
    """With `watchful`, our own engine looks out for attributes that change but are in no checkpoint.

    `fleet` is the address of a Temporal server.
    """
    if fleet:
        from stepscope.backends.temporal.backend import TemporalBackend

        return TemporalBackend(store, listener, fleet)

    def kind_of(target: str) -> str:
        found = survey(parse_target(target))
        return "script" if found.is_script else "process" if isolated else "framework" if found.frameworks else "native"

    def make(kind: str) -> Backend:
        if kind == "framework":
            from stepscope.backends.foreign.backend import FrameworkBackend

            return FrameworkBackend(store, listener)
        if kind == "native":
            return NativeBackend(store, listener, watchful=watchful)
        return ProcessBackend(store, listener, role="script" if kind == "script" else "watchful" if watchful else "")

    return SwitchingBackend(kind_of, make, "process" if isolated else "native")
