"""The button that offers another branch's answer, where the stored answer is not what the form holds."""

import pytest
from PySide6.QtWidgets import QPushButton

from stepscope.runners.protocol import UserInput
from tests.gui.test_requests import EVERY_FIELD
from tests.gui.workflows import asking, write

ASKER = """
    from agent_framework import Content, Executor, Message, WorkflowBuilder, WorkflowContext, handler, response_handler
    from agent_framework.orchestrations import AgentRequestInfoResponse

    APPROVAL = Content.from_function_approval_request("1", Content.from_function_call("1", "pay", arguments="{{}}"))

    class Asker(Executor):
        @handler
        async def ask(self, text: str, ctx: WorkflowContext) -> None:
            await ctx.request_info({question}, {type})

        @response_handler
        async def hear(self, question: str | Content, answer: {type}, ctx: WorkflowContext[str, object]) -> None:
            await ctx.yield_output(answer)

    workflow = WorkflowBuilder(start_executor=Asker("ask")).build()
"""


async def output(user):
    await user.sees_status("Finished at step 2")
    return user.session.selection.checkpoint_data.document["outputs"]


async def asked_again(user, answer):
    """The output that `answer` gave, and the dialog of the same request on a new branch."""
    await user.press("F5")
    dialog = await user.sees_dialog("Request")
    await user.session.debugger.answers.send(dialog.request.id, UserInput(answer, is_json=True))
    first = await output(user)
    await user.select_step(1)
    await user.press("Ctrl+Shift+R")
    return first, await user.sees_dialog("Request")


@pytest.mark.parametrize(
    ("question", "type", "answer"),
    [
        ("APPROVAL", "Content", "true"),
        ("APPROVAL", "Content", "false"),
        ("text", "list[Message]", '["One", "Two"]'),
        ("text", "AgentRequestInfoResponse", '{"messages": ["Shorter"]}'),
    ],
)
async def test_it_gives_the_same_answer(user, tmp_path, question, type, answer):
    await user.launch(write(tmp_path, ASKER.format(question=question, type=type)), input='"Well?"')
    first, dialog = await asked_again(user, answer)
    await user.click("Use it", dialog)
    assert dialog.form.user_input().text == answer
    await user.click("Send", dialog)
    assert await output(user) == first


async def test_it_fills_in_every_kind_of_field(user, tmp_path):
    await user.launch(asking(tmp_path, "Reply", EVERY_FIELD))
    answer = """{"count": 2, "price": "1.50", "story": "Once", "urgent": true, "size": 2, "due": "2030-01-02",
        "tags": ["a"], "place": {"city": "Oslo", "floor": 3}, "extra": {"x": 1}}"""
    first, dialog = await asked_again(user, answer)
    await user.click("Use it", dialog)
    await user.click("Send", dialog)
    assert await output(user) == first


async def test_an_answer_that_the_form_cannot_hold_is_only_shown(user, tmp_path):
    await user.launch(write(tmp_path, ASKER.format(question="text", type="Message")), input='"Well?"')
    _, dialog = await asked_again(user, '{"role": "system", "content": "Be brief"}')
    assert "Use it" not in [each.text() for each in dialog.findChildren(QPushButton)]
