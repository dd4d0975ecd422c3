"""Talking to an agent in the Conversation pane, and forking from what was said."""

import json
import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from tests.agents.fake_model import Refusal, Reply
from tests.gui.realistic.scenes import has_status, open_flow, saying, scripted_model, send_answer
from tests.gui.test_agents import chat
from tests.gui.workflows import write

PICTURE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
PAINTER = f"""
    from dataclasses import dataclass

    @dataclass
    class Order:
        subject: str
        size: int

    @ss.executor
    async def paint(order: Order, ctx):
        picture = {{"type": "image_url", "image_url": {{"url": "data:image/png;base64,{PICTURE}"}}}}
        ctx.state["chat"] = [{{"role": "assistant", "content": each}} for each in ([picture], '{{"size": 3}}')]

    workflow = ss.WorkflowBuilder(paint, default_input=Order("a cat", 3)).build()
"""


@pytest.fixture
def server():
    with scripted_model() as server:
        yield server


async def send(user, text):
    box = user.debug.conversation.box
    await user.type(text, into=box.text)
    await user.until(box.send_button.isEnabled, box.remark.text)
    await user.press("Return")


async def sees_line(user, line):
    await user.until(lambda: line in chat(user), lambda: f"{line!r} in {chat(user)}")


async def click_text(user, text):
    view = user.debug.conversation.view
    cursor = view.document().find(text)
    cursor.setPosition(cursor.selectionStart())
    spot = view.cursorRect(cursor).center() + QPoint(4, 0)
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    await user.let_events_run()


@pytest.mark.parametrize("flow", ["approvals", "handoff"])
async def test_a_first_message_starts_a_run_whose_reply_streams_in(user, server, tmp_path, flow):
    go_on = threading.Event()
    server.script += [Reply("Once upon a time", hold=go_on), "The end"]
    await open_flow(user, tmp_path, flow)
    pane = user.debug.conversation
    await user.until(pane.isVisible, "the tab, before any run")
    try:
        await send(user, "A story")
        await user.sees(lambda: chat(user)[-2:], ["Once", "writing…"])
        await user.type("Go on", into=pane.box.text)
        await user.press("Return")
        assert (pane.box.text.exact_text(), pane.box.send_button.isEnabled()) == ("Go on", False)
        assert "going on" in pane.box.remark.text()
    finally:
        go_on.set()
    await user.until(pane.box.send_button.isEnabled, pane.box.remark.text)
    await user.press("Shift+Return")
    await user.type("please")
    await user.press("Return")
    await sees_line(user, "The end")
    assert (server.requests[-1]["messages"][-1]["content"], pane.box.text.exact_text()) == ("Go on\nplease", "")
    assert not user.dialogs


async def test_json_within_a_reply_is_folded(user, server, tmp_path):
    days = json.dumps({"days": [{"plan": "museum"}] * 4}, indent=2)
    server.script.append(f"Here it is:\n```json\n{days}\n```\nEnjoy **Oslo**.")
    await open_flow(user, tmp_path, "approvals")
    await user.until(user.debug.conversation.isVisible, "the tab")
    await send(user, "A plan")
    await has_status(user, "Finished")
    await sees_line(user, "Enjoy Oslo.")
    shown = [line for line in chat(user) if line]
    start = shown.index("Here it is:")
    assert (shown[start + 1][:14], shown[start + 2]) == ("▸ JSON  days=[", "Enjoy Oslo.")
    await click_text(user, "JSON")
    await sees_line(user, '      "plan": "museum"')


async def test_messages_are_opened_found_and_edited_by_mouse_and_by_key(user, server, tmp_path):
    await open_flow(user, tmp_path, "handoff")
    pane = await user.show(user.debug.conversation)
    await send(user, "Where is it?")
    await user.sees(pane.box.text.placeholderText, "Reply to shipping")
    await sees_line(user, "Your parcel is in Bergen, and arrives tomorrow.")
    await click_text(user, "track_parcel")
    await sees_line(user, '  "order": 1234')

    await user.focus(pane.view)
    await user.press("Ctrl+F")
    await user.type("hands over")
    await user.sees(lambda: chat(user), ["front_desk", "hands over to shipping", "step 1"])
    await user.press("Escape", "End", "Up", "F2")
    await user.type("[", into=pane.editor.text)
    await user.press("Return")
    await user.until(pane.editor.problem.text, "a refusal")
    assert pane.editor.text.exact_text() == "["
    await user.focus(pane.view)
    await user.press("Shift+F2")
    await user.focus(pane.view)
    await user.press("F2")
    assert pane.editor.text.exact_text() == "[", "going to another message and back lost the draft"
    await user.press("Escape", "Shift+F2")
    await user.type("It is lost", into=pane.editor.text)
    await user.press("Return")
    await sees_line(user, "▸ track_parcel(order=1234)  → It is lost  (result edited)")
    assert server.requests[-1]["messages"][-1]["content"] == "It is lost"
    await user.sees(pane.box.text.placeholderText, "Reply to shipping")
    assert not user.dialogs

    server.script.append(Refusal(400))
    await send(user, "Find it")
    await has_status(user, "Failed")
    await user.sees(lambda: chat(user)[-3:], ["User", "Find it", "sent"])

    await click_text(user, "step 1")
    await user.sees(lambda: chat(user)[-1], "new  step 1")
    await user.until(lambda: "the past" in pane.box.text.placeholderText(), pane.box.text.placeholderText)


async def test_an_approved_tools_result_is_edited_on_its_own_row(user, server, tmp_path):
    server.script += [Reply(calls=[("refund", {"order": 1234, "euros": 89})]), "Done"]
    await open_flow(user, tmp_path, "approvals", saying("Broken teapot"))
    await user.press("F5")
    await send_answer(user, {"decisions": [{"type": "approve"}]})
    await has_status(user, "Finished")
    await sees_line(user, "Done")
    pane = user.debug.conversation
    await user.focus(pane.view)
    await user.press("End", "Up", "F2")
    await user.sees(pane.editor.text.exact_text, "Refunded 89 euros for order 1234.")
    assert pane.editor.y() == pane.view.row_area(pane.view.current).top()


async def test_a_picture_opens_and_an_input_that_is_no_message_leads_to_its_form(user, tmp_path):
    await user.launch(write(tmp_path, PAINTER))
    await user.press("F5")
    await has_status(user, "Finished")
    pane = await user.show(user.debug.conversation)
    await sees_line(user, "▸ JSON  size=3")
    await click_text(user, "Show the picture")
    await user.sees_dialog("paint")
    await user.press("Escape")
    await send(user, "A dog")
    await user.sees_dialog("Next turn")
    assert pane.box.text.exact_text() == "A dog"


async def test_in_a_small_window_a_request_leaves_most_of_the_conversation_in_view(user, tmp_path):
    with scripted_model():
        await open_flow(user, tmp_path, "approvals", saying("My teapot arrived broken."), size=(1280, 720))
        await user.until(user.debug.conversation.isVisible, "the conversation coming to the front")
        await user.press("F5")
        dialog = await user.sees_dialog("Request from approve")
    await user.until(lambda: dialog.geometry().right() > user.window.geometry().right() - 50, "it being in the corner")
