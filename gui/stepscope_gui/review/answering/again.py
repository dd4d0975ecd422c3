"""The command that goes back to an answered request, and prepares its form."""

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from stepscope.debug.asking_again import ask_again
from stepscope.debug.debugger import Debugger
from stepscope.debug.review.answer_history import newest_copy
from stepscope.debug.review.draft_files import Draft
from stepscope.history.requests import StoredRequest
from stepscope.values.tree import MISSING
from stepscope_gui.review.answering.choice import form_for
from stepscope_gui.review.answering.sending import prepare_to_go_back


async def answer_differently(parent: QWidget, debugger: Debugger, request: StoredRequest) -> StoredRequest | None:
    """Returns the request as the new branch asks it, with a draft to start from. None if the user has cancelled."""
    latest = newest_copy(debugger.history.catalog, request)
    if not await prepare_to_go_back(parent, debugger, latest.run):
        return None
    asked = await ask_again(debugger, latest)
    if (kept := debugger.drafts.get(request)) is not None:
        debugger.drafts.save(replace(kept, request=asked.id))
        debugger.drafts.discard(request.id)
    elif (draft := _draft_of_answer(request, asked)) is not None:
        debugger.drafts.save(draft)
    return asked


def _draft_of_answer(answered: StoredRequest, asked: StoredRequest) -> Draft | None:
    """The earlier answer without its approvals. None if that leaves nothing but what the form offers anyway."""
    form = form_for(asked)
    form.deleteLater()
    offered = form.draft()
    data = form.as_entered(answered.answer.value) if answered.answer else MISSING
    if data is MISSING:
        return None
    form.set_value(data)
    form.clear_preselection()
    form.json.clear_preselection()
    if form.draft() == offered:
        return None
    return Draft(request=asked.id, form=form.draft(), text=form.typed_text())
