"""Drafts of answers, as the Debugger keeps them in the user's folder."""

import hashlib
import json
import os

import pytest

import stepscope as ss
from stepscope.debug.debugger import Debugger
from stepscope.debug.review.draft_files import Draft
from stepscope.errors import StepscopeError
from stepscope.runners.protocol import UserInput
from stepscope_resources.home import user_folder

TWICE = """
@ss.executor
async def begin(n, ctx):
    ctx.send("How many?")
    ctx.send("How many?")

ask = ss.RequestPort("ask", response=int)
workflow = ss.WorkflowBuilder(begin, default_input=0).add_edge(begin, ask).build()
"""


def waiting(debugger):
    debugger.history.refresh()
    return debugger.history.catalog.waiting_requests()


def save(debugger, request, text, replaces=""):
    draft = Draft(request=request.id, form={"fields": text}, text=text)
    debugger.drafts.save(draft, replaces)
    return draft.revision


def texts(debugger):
    drafts = [debugger.drafts.get(each) for each in waiting(debugger)]
    return [each and each.text for each in drafts]


def files():
    return sorted(user_folder().glob("drafts/*/*"))


async def test_each_window_finds_the_others_drafts_however_the_store_is_spelled(debuggers, tmp_path):
    debugger = await debuggers.finished(TWICE)
    first, second = waiting(debugger)
    (tmp_path / "link").symlink_to(tmp_path)
    async with Debugger(str(tmp_path / "link" / "." / "runs.db")) as other:
        save(debugger, first, "a secret thought")
        save(other, second, "二")
        assert texts(debugger) == texts(other) == ["a secret thought", "二"]
        other.drafts.discard(first.id)
        debugger.history.refresh()
    assert first.id not in debugger.drafts and second.id in debuggers.viewer().drafts
    assert [each.stat().st_mode & 0o077 for each in files()] == [0]


async def test_a_draft_that_its_editor_has_not_seen_is_neither_replaced_nor_discarded(debuggers):
    debugger = await debuggers.finished(TWICE)
    request, _ = waiting(debugger)
    other = debuggers.viewer()
    known = save(debugger, request, "old")
    save(other, request, "theirs", known)
    debugger.drafts.discard(request.id, known)
    assert texts(debugger) == ["theirs", None]

    save(debugger, request, "mine", known)
    assert texts(other) == ["mine", None]
    (leftover,) = other.drafts.leftovers()
    assert leftover.text == "theirs"
    other.drafts.discard_leftover(leftover)
    assert len(files()) == 1


async def test_a_draft_follows_its_own_question_after_a_restore(debuggers):
    debugger = await debuggers.finished(TWICE)
    _, second = waiting(debugger)
    revision = save(debugger, second, "4")
    await debugger.workflow.restore(debugger.history.selection.checkpoint)
    assert second not in waiting(debugger)
    save(debugger, second, "42", revision)  # the last keys in the old form

    assert texts(debugger) == [None, "42"]
    assert len(files()) == 1 and not debugger.drafts.leftovers()


async def test_only_an_answer_from_elsewhere_overtakes_a_draft(debuggers):
    debugger = await debuggers.finished(TWICE)
    first, second = waiting(debugger)
    for request in (first, second):
        save(debugger, request, "4")
    with debugger.drafts.sending(first.id):
        await debugger.answers.store(first.id, UserInput("4"))
        assert not debugger.drafts.overtaken()
        debugger.drafts.discard(first.id)
    async with ss.CheckpointManager.sqlite(debuggers.store) as manager:
        await manager.respond(second.id, 5)

    assert [each.id for each in debuggers.viewer().drafts.overtaken()] == [second.id]


async def test_drafts_of_closed_and_of_vanished_requests_are_left_over(debuggers):
    debugger = await debuggers.finished(TWICE)
    request, _ = waiting(debugger)
    save(debugger, request, "closed")
    debugger.drafts.save(Draft(request="../../no/such", form=None, text="gone"))
    await debugger.workflow.restore(f"{request.run}-0")
    assert [each.text for each in debugger.drafts.leftovers()] == ["gone"]

    later = debuggers.viewer().drafts
    assert sorted(each.text for each in later.leftovers()) == ["closed", "gone"] and len(files()) == 2
    for leftover in later.leftovers():
        later.discard_leftover(leftover)
    assert not files() and not later.leftovers()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{"version": 1, "text": "Dear', "cannot be read"), (b'{"version": 2}', "a newer Stepscope")],
)
async def test_a_file_that_cannot_be_read_is_named_and_kept(debuggers, content, message):
    debugger = await debuggers.finished(TWICE)
    request, _ = waiting(debugger)
    save(debugger, request, "Dear Bo")
    (file,) = files()
    file.write_bytes(content)
    assert debugger.drafts.get(request) is None
    assert message in debugger.drafts.problem_with(request) and str(file) in debugger.drafts.problem_with(request)

    save(debugger, request, "anew")
    assert texts(debugger) == ["anew", None] and content in [each.read_bytes() for each in files()]
    assert [message in each.reason for each in debugger.drafts.leftovers()] == [True]


async def test_a_draft_that_cannot_be_written_lasts_in_memory(debuggers):
    debugger = await debuggers.finished(TWICE)
    request, _ = waiting(debugger)
    user_folder().mkdir(exist_ok=True, parents=True)
    (user_folder() / "drafts").write_text("in the way")
    with pytest.raises(StepscopeError, match="The draft cannot be saved in"):
        save(debugger, request, "4")
    assert texts(debugger) == ["4", None] and not debugger.drafts.is_saved(request.id)


async def test_a_file_of_format_1_is_read(debuggers):
    """Never change this to pass: users have such files."""
    debugger = await debuggers.finished(TWICE)
    request, _ = waiting(debugger)
    folder, name = (
        hashlib.sha256(each.encode()).hexdigest()[:24] for each in (os.path.realpath(debuggers.store), request.id)
    )
    file = user_folder() / "drafts" / folder / f"{name}.json"
    file.parent.mkdir(parents=True)
    form = {"fields": "4", "json": "", "is_json": False}
    file.write_text(json.dumps({"version": 1, "request": request.id, "form": form, "text": "4", "revision": "a1"}))
    assert debuggers.viewer().drafts.get(request) == Draft(request=request.id, form=form, text="4", revision="a1")
