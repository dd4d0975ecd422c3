"""A real process is killed around an effect, and another goes on."""

import pytest

from tests.engine.parts import in_new_process, program, spawn

MAILER = """
import os, pathlib, signal
from stepscope.history.stores.sqlite import SqliteStore

def build(keyed, dies=""):
    def die(moment):
        if dies == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def deliver(text, key):
        die("during, before it lands")
        box = pathlib.Path("mailbox")
        if not key or key not in box.read_text():
            box.write_text(box.read_text() + f"{text} {key}\\n")
        die("during, after it lands")
        return "sent"

    append = SqliteStore.append

    def append_or_die(self, records, blobs, lease):
        if any(record.kind == "outcome" and b"sent" in record.body for record in records):
            die("after it returns")
        append(self, records, blobs, lease)

    SqliteStore.append = append_or_die
    send = (lambda text, idempotency_key: deliver(text, idempotency_key)) if keyed else lambda text: deliver(text, "")

    @ss.executor
    async def post(text: str, ctx):
        text = f"{text}-{ctx.uuid()}"
        die("before")
        receipt = await ctx.effect("mail", send, text)
        die("after its record")
        ctx.output(receipt)

    return ss.WorkflowBuilder(post, default_input="hi").build()
"""


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize(
    ("kill_point", "landed", "is_in_doubt"),
    [
        ("before", 0, False),
        ("during, before it lands", 0, True),
        ("during, after it lands", 1, True),
        ("after it returns", 1, True),
        ("after its record", 1, False),
    ],
)
def test_a_kill_around_an_effect_never_repeats_it_unasked(tmp_path, keyed, kill_point, landed, is_in_doubt):
    (mailbox := tmp_path / "mailbox").touch()
    body = f"await drain(await ss.start(build({keyed}, {kill_point!r}), checkpoints=manager))"
    with spawn(tmp_path, "-c", program(body, MAILER)) as victim:
        assert victim.wait() == -9
    assert len(mailbox.read_text().splitlines()) == landed
    body = f"""
        run = await ss.resume(build({keyed}), (await manager.runs())[0].id, checkpoints=manager)
        await drain(run)
        print(run.status, len(open("mailbox").readlines()), end=" ")
        for request in run.requests:
            await run.respond(request.id, {{"result": "sent"}} if {landed} else "retry")
        await drain(run)
        print(run.outputs)
    """
    first = f"waiting {landed}" if is_in_doubt and not keyed else "finished 1"
    assert in_new_process(tmp_path, body, MAILER) == f"{first} ['sent']"
    assert len(mailbox.read_text().splitlines()) == 1


DECLINING = """
class Declined(Exception):
    def __init__(self, *, code, card):
        super().__init__(f"card {card} was declined with {code}")
        self.code = code

def charge():
    raise Declined(code=51, card="visa")

@ss.executor
async def pay(amount: int, ctx):
    try:
        await ctx.effect("charge", charge)
    except Declined as error:
        ctx.output(error.code)
"""


def test_an_exception_with_required_keywords_is_shown_without_its_class(tmp_path):
    in_new_process(
        tmp_path, "await drain(await ss.start(ss.WorkflowBuilder(pay).build(), 5, checkpoints=manager))", DECLINING
    )
    body = """
        from stepscope.debug.navigation.navigator import HistoryNavigator
        from stepscope.debug.calls.one_line import result_text
        index = HistoryNavigator("runs.db", create=False).catalog.calls((await manager.runs())[0].id)
        print(*(result_text(index.attempt(key)) for key in index.begun))
    """
    assert in_new_process(tmp_path, body) == "Declined: card visa was declined with 51"
