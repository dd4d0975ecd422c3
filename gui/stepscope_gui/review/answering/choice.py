"""Which form a request gets."""

from stepscope.history.requests import StoredRequest
from stepscope_gui.review.answering.doubt import DoubtForm
from stepscope_gui.review.answering.form import AnswerForm


def form_for(request: StoredRequest) -> AnswerForm:
    form = DoubtForm(request) if request.record.call else AnswerForm(request)
    form.fill_in()
    return form
