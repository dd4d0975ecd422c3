"""Chooses the adapter for a target, and loads the target with it. This runs the user's code."""

from msgspec.structs import replace

from stepscope.adapters.detection import detect
from stepscope.adapters.native.adapter import NativeAdapter
from stepscope.adapters.native.loading import ForeignWorkflow, choices_beside
from stepscope.adapters.project_environment import unset_project_variables
from stepscope.adapters.registry import FRAMEWORKS
from stepscope.adapters.targets import Target
from stepscope.runtime.adapter import WorkflowAdapter
from stepscope.runtime.calls.hooks.installing import install_hooks
from stepscope.runtime.live_output import Listener
from stepscope.runtime.loading import LoadError, Stamps, stamps_of
from stepscope.runtime.options import NO_OPTIONS, GivenOptions


async def load_adapter(
    target: Target, listener: Listener, *, watch_attributes: bool, options: GivenOptions = NO_OPTIONS
) -> WorkflowAdapter:
    """With `watch_attributes`, our own engine looks out for attributes that change but are in no checkpoint.

    `options` are those of the run that the workflow is for, which another framework's factory may take.
    """
    unset_project_variables()
    _install_hooks()
    # The other adapters are imported late, so that our own workflows open sooner.
    found = detect(target)
    if found.is_script:
        from stepscope.adapters.script.adapter import ScriptAdapter

        return ScriptAdapter(target, listener)
    if not found.frameworks:
        try:
            adapter = NativeAdapter(target, listener, watch_attributes=watch_attributes)
        except LoadError as error:
            if not isinstance(error.__cause__, ForeignWorkflow):
                raise
        else:
            adapter.description = replace(adapter.description, choices=choices_beside(target))
            return adapter
    from stepscope.adapters.framework_loading import load_framework_adapter

    return await load_framework_adapter(target, listener, options)


def prepare_for_replay(target: Target) -> Stamps:
    """Do what can be done before a load, with none of the user's code. Gives the files of settings that it read."""
    _install_hooks()
    files: set[str] = set()
    if detect(target).frameworks:
        from stepscope.adapters.common.replay.made_up import MadeUpValues
        from stepscope.adapters.framework_loading import import_frameworks

        import_frameworks(target, files)
        MadeUpValues.watch_from_start()
    return stamps_of(files)


def _install_hooks() -> None:
    install_hooks(dict(hook for framework in FRAMEWORKS for hook in framework.call_hooks))
