"""How the Debugger's parts announce a change, without Qt."""

from collections.abc import Callable


class ChangeSignal:
    """A list of callbacks that are called, in order, each time that something has changed."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] = []

    def connect(self, callback: Callable[[], object]) -> None:
        self._callbacks.append(callback)

    def disconnect_all(self) -> None:
        self._callbacks.clear()

    def emit(self) -> None:
        for callback in self._callbacks:
            callback()
