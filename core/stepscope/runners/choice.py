"""Chooses where a workflow runs."""

from stepscope.adapters.detection import detect
from stepscope.adapters.targets import Target
from stepscope.runners.editor.server import EditorServer
from stepscope.runners.in_process import InProcessRunner
from stepscope.runners.interpreters.launch import Launch
from stepscope.runners.protocol import Runner
from stepscope.runners.subprocess.runner import SubprocessRunner
from stepscope.runtime.live_output import Listener


def make_runner(
    store: str,
    listener: Listener,
    target: Target | None = None,
    *,
    isolated: bool,
    watch_attributes: bool = False,
    fleet: str = "",
    launch: Launch | None = None,
    editor: EditorServer | None = None,
) -> Runner:
    """It starts nothing yet. If `target` is a script, it gets a process of its own even without `isolated`.

    With `watch_attributes`, our own engine looks out for attributes that change but are in no checkpoint.
    `fleet` is the address of a Temporal server. `launch` is from `choose_interpreter`, for one that is not ours.
    With `editor`, each process has debugpy, and is reached through that server.
    """
    if fleet:
        from stepscope.runners.temporal.runner import TemporalRunner

        return TemporalRunner(store, listener, fleet)
    if launch is not None or editor is not None or isolated or (target is not None and detect(target).is_script):
        return SubprocessRunner(store, listener, watch_attributes=watch_attributes, launch=launch, editor=editor)
    return InProcessRunner(store, listener, watch_attributes=watch_attributes)
