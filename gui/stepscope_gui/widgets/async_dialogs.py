"""Dialogs that can be awaited. Each gives an empty text if the user cancels."""

import asyncio
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QDialog, QWidget

from stepscope_gui.widgets.dialogs import ask_file, ask_text, confirm


async def _answer(dialog: QDialog, answers: list[str]) -> str:
    closed = asyncio.Event()
    dialog.finished.connect(lambda: closed.set())
    await closed.wait()
    return answers[0] if answers else ""


async def choice(parent: QWidget, title: str, text: str, *choices: str) -> str:
    answers: list[str] = []
    dialog = confirm(parent, title, text, {each: partial(answers.append, each) for each in choices})
    return await _answer(dialog, answers)


async def line_of_text(parent: QWidget, title: str, prompt: str, text: str) -> str:
    answers: list[str] = []
    return await _answer(ask_text(parent, title, prompt, text, answers.append), answers)


async def file_to_write(parent: QWidget, title: str, filters: str, proposal: Path) -> str:
    answers: list[str] = []
    dialog = ask_file(parent, title, filters, answers.append, save_as=proposal.name, folder=str(proposal.parent))
    return await _answer(dialog, answers)
