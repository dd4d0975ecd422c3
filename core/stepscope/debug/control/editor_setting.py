"""Whether an editor may attach to the workflow's process, through debugpy."""

from stepscope.debug.control.interpreter_setting import InterpreterSetting
from stepscope.debug.signals import ChangeSignal
from stepscope.errors import StepscopeError
from stepscope.runners.editor.server import HIGHEST_PORT, EditorServer, bind
from stepscope.runners.interpreters.packages import DEBUGPY
from stepscope.runtime.debugpy_link import LOOPBACK


class EditorSetting:
    """The user's wish to attach an editor, and how that stands. It is off at first, and is never stored."""

    def __init__(self, interpreter: InterpreterSetting) -> None:
        self._interpreter = interpreter
        self.server: EditorServer | None = None
        self.changed = ChangeSignal()

    @property
    def is_on(self) -> bool:
        return self.server is not None

    def use_port(self, port: int | None) -> None:
        """None turns it off. It holds for runners that are made afterwards. A port that is taken is refused."""
        if port is None:
            self.server = None
        elif not 0 <= port <= HIGHEST_PORT:
            raise StepscopeError(f"{port} is not a port. Give a number up to {HIGHEST_PORT}.")
        else:
            bind(port).close()
            self.server = EditorServer(port, self.changed.emit)
        self._interpreter.extras = [DEBUGPY] if self.is_on else []
        self.changed.emit()

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.server.port}" if self.server else ""


def launch_configuration(port: int) -> str:
    """The text of a launch.json for VS Code."""
    return f"""{{
  "version": "0.2.0",
  "configurations": [
    {{
      "name": "Attach to Stepscope",
      "type": "debugpy",
      "request": "attach",
      "connect": {{"host": "{LOOPBACK}", "port": {port}}},
      "justMyCode": true
    }}
  ]
}}
"""
