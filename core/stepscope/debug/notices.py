"""What the Debugger tells the user about the last thing that happened."""

from typing import NamedTuple

from stepscope.debug.signals import ChangeSignal


class Notice(NamedTuple):
    """A message for the user. `kind` is `restored`, `rehydrated`, `resumed`, `breakpoint`, `info` or `problem`."""

    kind: str
    text: str
    details: tuple[str, ...] = ()


class Notices:
    """The holder of the current notice. A new one replaces the last."""

    def __init__(self) -> None:
        self.changed = ChangeSignal()
        self.current: Notice | None = None

    def post(self, kind: str, text: str, *details: str) -> None:
        self.current = Notice(kind, text, details)
        self.changed.emit()

    def dismiss(self) -> None:
        self.current = None
        self.changed.emit()
