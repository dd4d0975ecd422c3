"""Opens a file at a line in the user's editor. No shell is involved, so a file's name stays a name."""

import os
import shlex
import shutil
from pathlib import Path

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QWidget

from stepscope.debug.lines.source_files import check_source
from stepscope.errors import StepscopeError
from stepscope_gui.shell.session import Session
from stepscope_gui.widgets.dialogs import ask_text

_ARGUMENTS = {
    **dict.fromkeys(("code", "codium", "cursor"), "--goto {file}:{line}"),
    **dict.fromkeys(("subl", "zed"), "{file}:{line}"),
    **dict.fromkeys(("pycharm", "idea", "kate"), "--line {line} {file}"),
    **dict.fromkeys(("gedit", "gnome-text-editor", "gvim", "emacs"), "+{line} {file}"),
}
_IN_A_TERMINAL = ("vi", "vim", "nvim", "nano", "micro", "hx", "pico")
_PROMPT = "The command that opens a file in your editor, such as: code --goto {file}:{line}"


def _command(session: Session) -> list[str]:
    """The user's own choice, else $VISUAL or $EDITOR, else a known editor that is installed."""
    chosen = session.settings.text("editor") or os.environ.get("VISUAL") or os.environ.get("EDITOR")
    try:
        words = shlex.split(chosen or next(filter(shutil.which, _ARGUMENTS), ""), posix=os.name == "posix")
    except ValueError as error:
        raise StepscopeError(f"The editor command {chosen!r} cannot be read: {error}.") from None
    if not words or any("{file}" in word for word in words):
        return words
    name = Path(words[0]).stem
    if name in _IN_A_TERMINAL:
        if not shutil.which("x-terminal-emulator"):
            return []
        return ["x-terminal-emulator", "-e", *words, "+{line}", "{file}"]
    return [*words, *_ARGUMENTS.get(name, "{file}").split()]


def choose_editor(parent: QWidget, session: Session, file: str = "", line: int = 1) -> None:
    def save(command: str) -> None:
        session.settings.set("editor", command.strip())
        if file and command.strip():
            open_in_editor(parent, session, file, line)

    ask_text(parent, "Editor", _PROMPT, session.settings.text("editor"), save)


def open_in_editor(parent: QWidget, session: Session, file: str, line: int) -> None:
    try:
        check_source(file)
        words = [word.replace("{line}", str(max(line, 1))).replace("{file}", file) for word in _command(session)]
        if not words:
            choose_editor(parent, session, file, line)
        elif not QProcess.startDetached(shutil.which(words[0]) or words[0], words[1:])[0]:
            raise StepscopeError(f"The editor {words[0]} cannot be started. Choose another under File, Editor.")
    except StepscopeError as error:
        session.report(error)
