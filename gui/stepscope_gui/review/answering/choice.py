"""Which form a request gets."""

from stepscope.debug.review.replies import asks_for_reply
from stepscope.history.requests import StoredRequest
from stepscope.values.approvals.registry import approval_in
from stepscope_gui.review.answering.approval.form import ApprovalForm
from stepscope_gui.review.answering.doubt import DoubtForm
from stepscope_gui.review.answering.form import AnswerForm
from stepscope_gui.review.answering.reply import ReplyForm


def form_for(request: StoredRequest) -> AnswerForm:
    form: AnswerForm
    if request.record.call:
        form = DoubtForm(request)
    elif approval := approval_in(request.record.data, request.record.schema):
        form = ApprovalForm(request, approval)
    elif asks_for_reply(request.record):
        form = ReplyForm(request)
    else:
        form = AnswerForm(request)
    form.fill_in()
    return form
