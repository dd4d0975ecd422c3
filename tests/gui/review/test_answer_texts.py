"""An answer's form: what it is prefilled with, what it never approves, and its long texts."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field, SecretStr, TypeAdapter
from PySide6.QtWidgets import QLabel

from stepscope.errors import ValueRefused
from stepscope.history.records import RequestRecord
from stepscope.history.requests import StoredRequest
from stepscope_gui.review.answering.choice import form_for
from stepscope_gui.review.answering.form import AnswerForm
from stepscope_gui.widgets.changes_view import ChangesView
from tests.gui.workflows import write

LETTER = "Dear Bo,\r\n\r\nIt is\u00a0**returned** within ten days.\n\t尊敬的客户\u2028👍\r\n"
REPLYING = f"""
    from dataclasses import dataclass

    @dataclass
    class Reply:
        text: str
        approved: bool = True
        comment: str = ""

    @ss.executor
    async def send(reply: Reply, ctx: ss.Context):
        ctx.output([reply.text, reply.approved, reply.comment])

    def build():
        ask = ss.RequestPort("ask", request=dict, response=Reply)
        return ss.WorkflowBuilder(ask, default_input={{"text": {LETTER!a}}}).add_edge(ask, send).build()
"""


class Item(BaseModel):
    verdict: Literal["approve", "reject"] = "approve"


class Everything(BaseModel):
    text: str = ""
    days: int = 3
    priority: Literal["low", "high"] = "low"
    item: Item | None = None
    items: list[Item] = Field(default_factory=list)
    password: SecretStr | None = None
    comment: str | None = None


def form_of(response, prefill=None, data="Well?"):
    record = RequestRecord(
        port="ask", slot="1.0", data=data, schema=TypeAdapter(response).json_schema(), at=0, prefill=prefill
    )
    return form_for(StoredRequest("request", "run", record, None, []))


def sent(form):
    return json.loads(form.user_input().text)


def marks(view):
    """The text that is struck through, and that which is underlined."""
    struck, underlined = [], []
    block = view.document().begin()
    while block.isValid():
        for span in block.textFormats():
            text = block.text().encode("utf-16-le")[2 * span.start : 2 * (span.start + span.length)].decode("utf-16-le")
            struck += [text] * span.format.fontStrikeOut()
            underlined += [text] * span.format.fontUnderline()
        block = block.next()
    return struck, underlined


async def test_the_requests_text_is_taken_up_edited_compared_and_sent(user, tmp_path):
    await user.launch(write(tmp_path, REPLYING))
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    dialog.reject()
    user.session.review_asked.emit(dialog.request.id)
    review = user.window.review
    form = await user.until(lambda: next(filter(AnswerForm.isVisible, review.findChildren(AnswerForm)), None))
    [text] = form.long_texts
    assert form.shown_fields == {"text"} and not form.isAncestorOf(text)
    assert text.offered.isVisible() and "returned within ten days" in text.offered.toPlainText()

    await user.focus(form.active)
    await user.type("mine")
    await user.click("Use the request's text")
    assert text.value() == LETTER and not (text.offered.isVisible() or text.badge.isVisible())
    assert user.button("Use the request's text") is None
    await user.press("Ctrl+Z")
    assert text.value() == "mine"
    await user.press("Alt+U", "Alt+3")
    assert text.changes.toPlainText() == "No changes"

    await user.press("Return")
    text.editor.find("ten")
    await user.type("five")
    await user.press("Ctrl+End", "Return", "Alt+2")
    assert text.badge.isVisible() and "returned within five days" in text.preview.toPlainText()
    await user.press("Ctrl+Return")
    await user.until(form.field.fields["approved"].hasFocus, "the refusal, for want of a choice")
    await user.press("Y", "Tab", "a", "Return", "b", "Alt+3")
    assert "five" in marks(text.changes)[1] and marks(text.changes)[0] == ["ten"]

    await user.click("Edit as JSON")
    assert form.json.isVisible() and not text.isVisible()
    await user.click("Edit as JSON")
    await user.focus(text)
    await user.press("Ctrl+Return")
    await user.sees_status("Finished at step 2")
    [output] = user.session.selection.checkpoint_data.document["outputs"]
    assert output == [LETTER.replace("ten", "five") + "\r\n", True, "a\nb"]


def test_a_prefill_fills_what_it_fits_and_names_the_rest(qapp):
    long_text = "\ufeff" + LETTER * 3000
    form = form_of(Everything, {"text": long_text, "days": "many", "priority": "high", "gone": 1}, {"body": long_text})
    assert not form.as_json.isChecked() and form.shown_fields == {"body"}
    assert sent(form) == {"text": long_text, "days": 3, "priority": "high", "item": None, "password": None}
    assert any("gone, days does not fit" in label.text() for label in form.findChildren(QLabel))
    assert sent(form_of(Everything, ["no", "record"]))["days"] == 3


@pytest.mark.parametrize(
    ("response", "prefill"),
    [
        (bool, True),
        (str, "approve"),
        (Item, None),
        (Item, {"verdict": "approve"}),
        (dict[str, bool] | bool, True),
        (Everything, {"item": {}}),
        (Everything, {"items": [{"verdict": "reject"}, {"verdict": "approve"}]}),
    ],
)
def test_an_untouched_form_approves_nothing(qapp, response, prefill):
    form = form_of(response, prefill)
    with pytest.raises(ValueRefused):
        form.user_input()
    form.as_json.setChecked(True)
    assert "approve" not in form.typed_text() and "true" not in form.typed_text()


def test_nor_does_a_part_added_later_or_a_prefill_too_large_for_fields(qapp):
    form = form_of(Everything)
    form.field.fields["item"].switch.click()
    form.field.fields["items"].add_button.click()
    assert form.field.entered()["item"] == form.field.entered()["items"][0] == {"verdict": None}

    form = form_of(Everything, {"items": [{"verdict": "approve"}, {}] * 200})
    assert form.as_json.isChecked() and "approve" not in form.typed_text()
    with pytest.raises(ValueRefused, match=r"Give items\[1\].verdict.* approved by default"):
        form.user_input()


def test_a_draft_has_all_that_is_typed_but_a_secret(qapp):
    form = form_of(Everything)
    form.set_value({"text": LETTER, "password": "hunter2", "items": [{}]})
    form.as_json.setChecked(True)
    assert "hunter2" in form.json.editor.toPlainText()
    form.field.fields["days"].editor.setText("1e")
    draft = json.loads(json.dumps(form.draft()))
    assert "hunter2" not in repr(draft) + form.typed_text()

    again = form_of(Everything)
    for wrong in (None, [], {"fields": 7, "json": []}, {"fields": {key: [[{}]] for key in draft["fields"]}}):
        again.restore_draft(wrong)
    again.restore_draft(draft)
    assert again.draft() == draft
    again.as_json.setChecked(False)
    assert again.typed_text() == f"Text:\n{LETTER}\n\nDays: 3\nPriority: low"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("👍 **in ten days**", "👍 **in five days**", (["ten"], ["five"])),
        ("a word", "a *word*", ([], ["*", "*"])),
        ("[see](http://a.com)", "[see](http://b.com)", (["a"], ["b"])),
        ("[see](a 'old')", "[see](a 'new')", (["old"], ["new"])),
        ("a b", "a b ", ([], ["·"])),
    ],
)
def test_no_change_is_hidden_by_markdown(qapp, old, new, expected):
    view = ChangesView()
    view.show_changes(old, new)
    assert marks(view) == expected


def test_a_long_text_that_is_offered_and_left_empty_is_pointed_out_once(qapp):
    class Reply(BaseModel):
        text: str
        approved: bool

    form = form_of(Reply, data={"text": LETTER})
    form.field.fields["approved"].no.click()
    assert sent(form) == {"text": "", "approved": False}
    form.field.fields["approved"].yes.click()
    with pytest.raises(ValueRefused, match=r"Text is empty\. Use the request's text"):
        sent(form)
    assert sent(form) == {"text": "", "approved": True}
