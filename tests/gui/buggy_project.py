"""A small project with a planted bug, which the debugging tests and the guide's pictures use.

Entry 37, posted in step 74, is a refund, and `rules.signed` forgets to negate those. So the balance is 1,000
too high, and the audit in step 122 fails.
"""

FLOW = """\
import logging
from dataclasses import dataclass

from rules import signed

import stepscope as ss

log = logging.getLogger("ledger")
ENTRIES = 60
TILL = 266


@dataclass
class Entry:
    number: int
    kind: str
    amount: int


def entry(number: int) -> Entry:
    return Entry(number, "refund" if number == 37 else "sale", 500 if number == 37 else 10 + number % 7)


@ss.executor
async def feed(number: int, ctx: ss.Context[Entry | str]) -> None:
    ctx.send(entry(number) if number <= ENTRIES else "close")


class Book(ss.Executor):
    checkpointed = ("balance", "count")

    def __init__(self) -> None:
        super().__init__("book")
        self.balance = self.count = 0

    @ss.handler
    async def post(self, entry: Entry, ctx: ss.Context[int]) -> None:
        self.balance += signed(entry)
        self.count += 1
        if entry.amount > 100:
            print("a large entry:", entry.number)
            log.warning("entry %d needs a receipt", entry.number)
        ctx.shared["balance"] = self.balance
        ctx.shared["summary"] = f"Daily book\\nentries: {self.count}\\ncurrency: EUR\\nlast: {entry.kind}"
        ctx.send(entry.number + 1)


@ss.executor
async def audit(word: str, ctx: ss.Context) -> None:
    balance = ctx.shared["balance"]
    print("counting the till")
    if balance != TILL:
        raise ValueError(f"the book says {balance}, but the till holds {TILL}")
    ctx.output(f"closed at {balance}")


def is_entry(message) -> bool:
    return isinstance(message, Entry)


def build() -> ss.Workflow:
    book = Book()
    return (
        ss.WorkflowBuilder(feed, name="ledger", default_input=1)
        .add_switch(feed, [(is_entry, book)], default=audit)
        .add_edge(book, feed)
        .build()
    )
"""

BUGGY_RULES = "def signed(entry):\n    return entry.amount\n"
FIXED_RULES = 'def signed(entry):\n    return -entry.amount if entry.kind == "refund" else entry.amount\n'


def write_buggy_project(folder):
    """Returns the workflow's file."""
    (folder / "rules.py").write_text(BUGGY_RULES)
    (folder / "ledger.py").write_text(FLOW)
    return folder / "ledger.py"
