"""A workflow file that reads a rate, drafts a mail and sends it. What it did outside is in files beside it."""

SOURCE = """
import pathlib

import stepscope as ss

HERE = pathlib.Path(__file__).parent


def note(name, line):
    with (HERE / name).open("a") as file:
        print(line, file=file)
    return len((HERE / name).read_text().splitlines())


def fetch_rate(currency: str) -> float:
    return 1 + note("fetches", currency) / 10


def send_mail(to: str, text: str) -> int:
    number = note("outbox", text)
    if (HERE / "silence").exists():
        (HERE / "silence").unlink()
        raise TimeoutError("the mail server did not reply")
    return number


@ss.executor
async def price(euros: int, ctx: ss.Context[str]) -> None:
    rate = await ctx.read("rate", fetch_rate, "USD", max_age=3600)
    ctx.send(f"You owe ${euros * rate:.2f}")


@ss.executor
async def mail(text: str, ctx: ss.Context[int]) -> None:
    ctx.send(await ctx.effect("send", send_mail, "ada@example.com", text))


@ss.executor
async def report(number: int, ctx: ss.Context) -> None:
    ctx.output(f"mail {number}")


builder = ss.WorkflowBuilder(price, name="invoice", default_input=100)
workflow = builder.add_edge(price, mail).add_edge(mail, report).build()
"""


def write_mailer(folder, *, silent=False):
    (folder / "invoice.py").write_text(SOURCE)
    if silent:
        (folder / "silence").touch()
    return folder / "invoice.py"


def lines(file):
    return file.read_text().splitlines() if file.exists() else []
