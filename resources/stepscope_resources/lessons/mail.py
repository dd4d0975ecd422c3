"""Tells Ada that her order has shipped, in four ways. The mail server is a text file beside this one."""

from pathlib import Path

import stepscope as ss

SERVER = Path(__file__).with_name("mail-server.txt")


def _log() -> str:
    return SERVER.read_text() if SERVER.exists() else ""


def _note(line: str) -> None:
    SERVER.write_text(f"{_log()}{line}\n")


def send_mail(text: str) -> str:
    _note(f"mail {_log().count('to Ada') + 1} to Ada: {text}")
    return "sent"


def send_on_a_bad_line(text: str) -> str:
    """The first mail goes out, but the server's reply is lost."""
    is_first = not _log()
    send_mail(text)
    if is_first:
        _note("(the reply was lost)")
        raise TimeoutError("no reply")
    return "sent"


def send_with_a_key(text: str, idempotency_key: str) -> str:
    """The same, to a server that remembers each mail's key."""
    seen = SERVER.with_name(f"key-{idempotency_key}")
    if seen.exists():
        _note("same key: not sent again")
        return "sent before"
    seen.touch()
    return send_on_a_bad_line(text)


@ss.executor
async def pack(order: int, ctx: ss.Context[str]) -> None:
    ctx.send("Shipped!")


@ss.executor(id="mail")
async def mail_directly(text: str, ctx: ss.Context) -> None:
    ctx.output(send_mail(text))


@ss.executor(id="mail")
async def mail_as_an_effect(text: str, ctx: ss.Context) -> None:
    ctx.output(await ctx.effect("mail", send_mail, text))


@ss.executor(id="mail")
async def mail_on_a_bad_line(text: str, ctx: ss.Context) -> None:
    ctx.output(await ctx.effect("mail", send_on_a_bad_line, text))


@ss.executor(id="mail", retry=ss.Retry(attempts=2, delay=0.2))
async def mail_with_a_key(text: str, ctx: ss.Context) -> None:
    ctx.output(await ctx.effect("mail", send_with_a_key, text))


def _shop(mail: ss.Executor) -> ss.Workflow:
    return ss.WorkflowBuilder(pack, name="mail", default_input=17).add_edge(pack, mail).build()


def careless() -> ss.Workflow:
    return _shop(mail_directly)


def recorded() -> ss.Workflow:
    return _shop(mail_as_an_effect)


def in_doubt() -> ss.Workflow:
    return _shop(mail_on_a_bad_line)


def keyed() -> ss.Workflow:
    return _shop(mail_with_a_key)
