"""Prints three pages, and notes which process printed each."""

import os
from pathlib import Path

import stepscope as ss

PAGES = 3
PRINTED = Path(__file__).with_name("printed.txt")


class Printer(ss.Executor):
    checkpointed = ("pages_done",)

    def __init__(self) -> None:
        super().__init__("printer")
        self.pages_done = 0

    @ss.handler
    async def print_page(self, page: int, ctx: ss.Context[int, str]) -> None:
        with PRINTED.open("a") as tray:
            tray.write(f"page {page}, process {os.getpid()}\n")
        self.pages_done += 1
        if page < PAGES:
            ctx.send(page + 1)
        else:
            ctx.output(f"{self.pages_done} pages printed")


def build() -> ss.Workflow:
    printer = Printer()
    return ss.WorkflowBuilder(printer, name="pages", default_input=1).add_edge(printer, printer).build()
