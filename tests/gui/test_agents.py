"""An agent in the window: its chat, tokens, plan, memory and artifacts."""

import threading

import pytest
from PySide6.QtGui import QColor, QGuiApplication, QImage
from PySide6.QtWidgets import QLineEdit, QToolButton

from tests.agents.fake_model import FakeModel, Reply
from tests.gui.designer.author import Author, written
from tests.gui.user import rows, texts
from tests.gui.workflows import alone, write

MARKUP = '<b>bold</b> & <img src="x">'

TALKER = """
    from stepscope.agents import Model

    def add(a: int, b: int) -> int:
        return a + b

    @ss.executor
    async def talk(questions: list[str], ctx):
        chat = ctx.state.setdefault("chat", [])
        chat.append({{"role": "user", "content": questions[0]}})
        reply = await Model("m", base_url={url!r}).chat(ctx, chat, tools=[add])
        ctx.send(questions[1:]) if questions[1:] else ctx.output(reply.text)

    workflow = ss.WorkflowBuilder(talk, default_input={questions!r}).add_edge(talk, talk).build()
"""


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with FakeModel() as server:
        yield server


def talker(folder, server, *questions):
    return write(folder, TALKER.format(url=server.url, questions=list(questions)))


def chat(user):
    return [line for line in user.debug.conversation.view.toPlainText().splitlines() if line]


async def show_details(user):
    pane = await user.show(user.debug.conversation)
    if not pane.details_button.isChecked():
        pane.details_button.click()
    return pane.details


def offered(user):
    debug = user.debug
    bars = debug.right, debug.below, debug.bottom
    shown = [tabs.tabText(i) for tabs in bars for i in range(tabs.count()) if tabs.isTabVisible(i)]
    return [title for title in shown if title in ("Conversation", "Plan", "Memory")]


async def choose_the_model_call(user, name):
    box = (await show_details(user)).chooser.box
    await user.sees(lambda: box.itemText(box.count() - 1), name)
    await user.focus(box)
    await user.press("End")


async def run_to(user, target, status):
    await user.launch(target, size=(1280, 720))
    await user.press("F5")
    await user.sees_status(status)


async def research_until_asked(user):
    await run_to(user, "example:research", "Waiting at step 13")
    return await user.sees_dialog("Request")


async def test_a_conversation_is_shown_as_chat_with_each_steps_tokens(user, server, tmp_path):
    server.script += [MARKUP, Reply(calls=[("add", {"a": 1, "b": 2})]), "It is 3"]
    await run_to(user, talker(tmp_path, server, "Say hi", "One and two?"), "Finished at step 2")
    assert offered(user) == ["Conversation"]
    await user.press("Ctrl+8")
    first = ["User", "Say hi", "step 1", "talk", MARKUP, "step 1"]
    second = ["User", "One and two?", "new  step 2", "talk", "▸ add(a=1, b=2)  → 3", "new  step 2"]
    await user.sees(lambda: chat(user), [*first, *second, "talk", "✓ Final answer", "It is 3", "new  step 2"])
    details = await show_details(user)
    await user.sees(details.tokens.text, "Tokens in step 2: 19 in, 4 out\nSo far: 21 in, 8 out")
    await user.click("Copy")
    assert QGuiApplication.clipboard().text().startswith(f"User: Say hi\n\ntalk: {MARKUP}\n\nUser:")

    await user.select_step(1)
    assert chat(user) == ["User", "Say hi", "new  step 1", "talk", MARKUP, "new  step 1"]
    await choose_the_model_call(user, "Model call of talk, step 1")
    assert chat(user)[2:] == ["assistant", MARKUP, "2 in, 4 out"]
    await user.show(user.debug.messages)
    assert user.debug.messages.tokens.text() == "Tokens: 2 in, 4 out"
    plots = await user.show(user.debug.plots)
    await user.focus((await user.until(lambda: plots.view)).mode)
    await user.press("End")
    await user.sees(lambda: rows(plots.view.table)[:2], ["input 2", "output 4"])
    assert [list(each.getData()[1]) for each in plots.view.plot.listDataItems()] == [[2, 19], [4, 4]]

    await user.select_step(0)
    await user.show(user.debug.conversation)
    assert user.debug.conversation.note.text() == "Nothing has been said up to this step."
    await user.press("Ctrl+Shift+R")
    await user.sees_dialog()
    await user.press("Return")
    await user.sees_status("Paused at step 0")
    await user.press("F10")
    await user.sees(lambda: details.tokens.text().split("\n")[0], "Tokens in step 1: 2 in, 4 out reused")
    assert len(server.requests) == 3


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "process"])
async def test_an_answer_is_seen_while_it_is_written(user, server, tmp_path, isolated):
    server.script += ["Hello", Reply("Once upon a time", hold=(go_on := threading.Event()))]
    await user.launch(talker(tmp_path, server, "Hi", "A story"))
    await user.session.debugger.workflow.set_isolated(isolated)
    await user.click("Run")
    await user.sees(lambda: offered(user), ["Conversation"])
    await user.show(user.debug.conversation)
    await user.sees(lambda: chat(user)[-2:], ["Once", "writing…"])
    go_on.set()
    await user.sees(lambda: chat(user)[-4:], ["talk", "✓ Final answer", "Once upon a time", "new  step 2"])


async def fork_with_typed_answer(user, typed, tool_calls=""):
    await user.show(user.debug.calls)
    await user.choose_on_row(user.debug.calls.table, "✓ done", "Replace the answer")
    dialog = await user.sees_dialog("Replace the answer")
    await user.type(typed, into=dialog.text)
    await user.type(tool_calls, into=dialog.tool_calls)
    await user.click("Fork", dialog)
    await user.until(lambda: len(user.checkpoints) > 2 and not user.session.debugger.workflow.busy)
    await user.session.debugger.go()


@pytest.mark.parametrize("typed", ["I am a person", "3.10", '{"verdict": "yes"}'])
async def test_a_typed_answer_takes_the_models_place_in_a_fork(user, server, tmp_path, typed):
    server.script += ["I am a model"]
    await run_to(user, talker(tmp_path, server, "Who are you?"), "Finished at step 1")
    await fork_with_typed_answer(user, typed)
    await user.sees(lambda: user.session.selection.checkpoint_data.document["outputs"], [typed])
    await user.show(user.debug.conversation)
    await choose_the_model_call(user, "Model call of talk, step 1")
    shown = "▸ JSON  verdict='yes'" if typed.startswith("{") else typed
    assert (chat(user)[2:], len(server.requests)) == (["assistant", shown, "typed"], 1)


async def test_a_typed_tool_call_is_carried_out(user, server, tmp_path):
    server.script += ["I cannot add", "It is 3"]
    await run_to(user, talker(tmp_path, server, "One and two?"), "Finished at step 1")
    await fork_with_typed_answer(user, "", '[{"name": "add", "arguments": {"a": 1, "b": 2}}]')
    await user.sees(lambda: user.session.selection.checkpoint_data.document["outputs"], ["It is 3"])
    asked, answered = server.requests[1]["messages"][1:]
    assert answered == {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "3"}


async def test_a_long_conversation_shows_its_end_and_the_rest_on_request(user, tmp_path):
    body = (
        'ctx.state["chat"] = [{"role": "ai", "content": f"m{i}\\ufdd0" + "x" * 5000 * (i == 99)} for i in range(100)]'
    )
    await run_to(user, alone(tmp_path, body), "Finished at step 1")
    await user.show(user.debug.conversation)
    assert (chat(user)[1], chat(user)[-2]) == ("m80\ufffd", "Show all, with 1,004 more characters")
    bar = user.debug.conversation.view.verticalScrollBar()
    await user.until(lambda: bar.value() == bar.maximum() > 0)
    await user.click("Show earlier messages")
    assert (chat(user)[1], user.button("Show earlier messages")) == ("m0\ufffd", None)


async def test_the_research_agent_can_be_followed_later_without_its_code(user):
    await user.click("Later", await research_until_asked(user))
    await user.launch(store=user.session.debugger.history.store, size=(1280, 720))
    await user.sees(lambda: offered(user), ["Plan", "Conversation", "Memory"])
    for tabs in (user.debug.right, user.debug.bottom):
        assert tabs.tabBar().sizeHint().width() <= tabs.width()

    plan = user.debug.plan
    await user.select_step(7)
    assert plan.isVisible() and plan.progress.text() == "2 of 8 done, 1 failed · Notes on 2 of 5 pages."
    assert rows(plan.table)[1:5] == [
        "done Read “Honey stores” notes taken",
        "failed Read “Members' newsletter” HTTP 403",
        "next Read “Winter bees”",
        "pending Read “What goes wrong”",
    ]
    memory = await user.show(user.debug.memory)
    await user.sees(
        lambda: [row[:24] for row in rows(memory.table)[::2]], [f"Step {n}: notes remembered" for n in (5, 3)]
    )

    await user.select_step(12)
    await user.sees_row(
        memory.table, "Step 12: writer recalled for “How do honey bees get through the winter?” · by words"
    )
    scores = [float(row.split()[0]) for row in rows(memory.table)[1:9]]
    assert scores == sorted(scores, reverse=True) and scores[0] == 1 > scores[-1] > 0
    assert rows(memory.table)[1].endswith("/stores; extractive, no model this history")

    await user.select_step(0)
    assert (offered(user), plan.placeholder.isVisible()) == (["Plan", "Conversation", "Memory"], True)
    await user.session.open("example:guess")
    await user.sees(lambda: offered(user), [])
    assert user.debug.why.isVisible() and not user.debug.below.tabBar().isVisible()


async def test_a_recall_says_which_run_wrote_it(user, tmp_path):
    body = """
        from stepscope.agents import Memory
        memory = Memory(HERE / "memory.db")
        await memory.recall(ctx, "bee")
        await memory.remember(ctx, "a bee", source="a book")
    """
    await run_to(user, flow := alone(tmp_path, body), "Finished at step 1")
    await user.show(user.debug.memory)
    await user.sees_row(user.debug.memory.table, "recalled nothing for “bee”")
    await user.launch(flow, input="1")
    await user.press("F5")
    await user.sees(lambda: offered(user), ["Memory"])
    await user.show(user.debug.memory)
    await user.sees_row(user.debug.memory.table, "1.00 a bee a book run 1")


async def test_the_approver_can_read_the_report(user):
    request = await research_until_asked(user)
    assert any("Extractive summary" in each for each in texts(request.view))
    await user.click(next(each.accessibleName() for each in request.view.findChildren(QToolButton)), request)
    assert "/members: HTTP 403" in (await user.sees_dialog("report.md")).viewer.page.editor.toPlainText()


async def save_as(user, path):
    dialog = await user.sees_dialog("Save as")
    field = dialog.findChild(QLineEdit, "fileNameEdit")
    suggested = field.text()
    await user.type(str(path), into=field)
    if popup := user.app.activePopupWidget():
        popup.hide()
    await user.press("Return")
    await user.until(path.exists)
    return suggested


async def test_artifacts_are_previewed_and_saved_from_the_inspector(user, tmp_path):
    image = QImage(30, 20, QImage.Format.Format_RGB32)
    image.fill(QColor("red"))
    image.save(str(tmp_path / "red.png"))
    body = f"""
        from stepscope.agents import Artifact
        ctx.state["page"] = Artifact.store(ctx, "../../page.html", {MARKUP!r} + "\\r\\né")
        ctx.state["picture"] = Artifact.store(ctx, "red.png", (HERE / "red.png").read_bytes())
        ctx.state["torn"] = Artifact.store(ctx, "torn.png", (HERE / "red.png").read_bytes()[:60])
        ctx.state["dump"] = Artifact.store(ctx, "dump", bytes(range(256)))
        ctx.state["lost"] = Artifact("lost.txt", "text/plain", 1, "0" * 64)
    """
    await run_to(user, alone(tmp_path, body), "Finished at step 1")
    tree = user.debug.state.tree

    viewer = user.debug.value.viewer

    async def previewed(row):
        await user.choose_on_row(tree, row, "Preview")
        return viewer.page

    assert "page ../../page.html · 31 B (new)" in rows(tree)
    assert (await previewed("page")).editor.toPlainText() == f"{MARKUP}\né"
    await user.click("Save as", viewer)
    assert await save_as(user, tmp_path / "saved.html") == "page.html"
    assert (tmp_path / "saved.html").read_bytes() == f"{MARKUP}\r\né".encode()

    page = await previewed("picture")
    assert (page.picture.image.pixelColor(5, 5).name(), page.about.text()) == ("#ff0000", "PNG, 30 × 20")
    assert "cannot be shown" in (await previewed("torn")).problem.text()
    assert (await previewed("dump")).editor.toPlainText().startswith("0000  00 01 02")

    await user.choose_on_row(tree, "dump", "Save as")
    await save_as(user, tmp_path / "saved")
    assert (tmp_path / "saved").read_bytes() == bytes(range(256))
    await user.choose_on_row(tree, "lost", "Preview")
    assert "has no content" in viewer.remark.text()


async def test_a_model_node_is_drawn_set_up_and_run(qt_run, qtbot, qapp, server, tmp_path):
    server.script += ["Paris"]
    author = Author(qapp)
    try:
        await author.launch(written(tmp_path, "stepscope: 1\ninput: France\nexecutors: {}\n", "ask.yaml"))
        await author.drop("Model call", 200, 100)
        await author.set("model", "m")
        await author.set("base_url", server.url)
        await author.fill("prompt", "The capital of {{ message }}?")
        await author.drop("Output", 200, 300)
        await author.connect("model", "output")
        await author.press("F5")
        await author.sees_output("Paris")
        await author.sees(lambda: offered(author), ["Conversation"])
        await author.show(author.debug.conversation)
        await author.sees(lambda: chat(author)[4::4], ["▸ Prompt  The capital of France?", "Paris"])
    finally:
        await author.__aexit__()
