"""The cards above the canvas: what needs the user's attention in Design mode."""

import os
from collections.abc import Iterator
from functools import partial

from stepscope.history.records import Status
from stepscope_gui.designer.actions import DesignActions
from stepscope_gui.designer.files.saving import example_name
from stepscope_gui.panes.graph_pane.cards import Card
from stepscope_gui.shell.mode_controller import ModeController


def cards_for(modes: ModeController, actions: DesignActions) -> Iterator[Card]:
    designer = modes.designer
    saving = modes.saving
    session = modes.designer.session
    document = designer.document
    notice = designer.notice
    if notice is not None:
        dismiss = partial(designer.show_notice, "")
        if notice.is_problem:
            yield Card("failed", "error", notice.text, dismiss=dismiss)
        else:
            yield Card("accent", "info", notice.text, dismiss=dismiss)
    if document is None:
        yield _read_only(modes, actions)
        return
    if document.can_recover:
        recover = partial(saving.answer_recovery, is_wanted=True)
        discard = partial(saving.answer_recovery, is_wanted=False)
        title = f"{document.path.name} has unsaved work from the last time."
        yield Card("changed", "history", title, buttons=(("Recover", recover), ("Discard", discard)))
    if saving.conflict:
        overwrite = lambda: session.spawn(saving.save(overwrite=True))  # noqa: E731
        choices = (("Reload", saving.reload), ("Overwrite", overwrite), ("Save as…", actions.save_as.trigger))
        if os.path.lexists(document.path):
            yield Card("changed", "warning", saving.conflict, buttons=choices)
        else:
            yield Card("changed", "warning", saving.conflict, buttons=(("Save it again", overwrite),))
    if document.recovery_error:
        yield Card("changed", "warning", f"{document.recovery_error} Save often.")
    if not document.is_editable:
        first = document.problems[0]
        title = f"Line {first.line} cannot be read, so there is nothing to draw. Mend it under YAML."
        yield Card("failed", "error", title, (first.message,))
    if example_name(document.path):
        yield Card("accent", "info", "This is an example. Saving makes a copy of your own.")
    selection = modes.viewed_run
    if (
        selection
        and selection.checkpoint_data
        and session.debugger
        and not (selection.is_present and selection.run.status is Status.FINISHED)
    ):
        run = session.debugger.history.catalog.run_name(selection.segment.run)
        title = f"Debug mode is at step {selection.checkpoint_data.step:,} of {run}."
        yield Card("teal", "debug-restart", title, buttons=(("Rehydrate onto this design", actions.rehydrate.trigger),))


def _read_only(modes: ModeController, actions: DesignActions) -> Card:
    target = modes.designer.session.target
    if target is None:
        return Card("accent", "lock", "This graph comes from a stored run, so it is read-only.")
    if target.is_design:
        why = "cannot be read as text"
    elif target.framework is not None:
        why = f"is written for {target.framework.name}"
    else:
        why = "is written in Python"
    title = f"{target.title} {why}, so it is read-only here."
    if target.file:
        return Card("accent", "lock", title, buttons=(("Open in editor", actions.open_in_editor.trigger),))
    return Card("accent", "lock", title)
