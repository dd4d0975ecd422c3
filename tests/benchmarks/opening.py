"""Times the real command as it opens: python -m tests.benchmarks.opening BEGAN [bare | ARGUMENT...]"""

import json
import os
import sys
import time

from PySide6 import QtCore, QtWidgets


class Stopwatch(QtCore.QObject):
    """Watches all events only until the first paint, as that is slow. Then it waits for each part in turn."""

    def __init__(self, app, began, parts):
        super().__init__()
        self.app, self.began, self.parts, self.times, self.watched = app, began, parts, [], app
        app.installEventFilter(self)

    def eventFilter(self, watched, event):
        if event.type() == QtCore.QEvent.Type.Paint and watched.isWidgetType():
            self.window = watched.window()
            self.watched.removeEventFilter(self)
            self.app.postEvent(self, QtCore.QEvent(QtCore.QEvent.Type.User)) if self.times else self.note_time()
        return False

    def customEvent(self, event):
        """It comes once all of the frame is painted."""
        self.note_time()

    def note_time(self):
        self.times.append(time.time() - self.began)
        if not self.parts:
            print(json.dumps(self.times), flush=True)
            os._exit(0)
        self.startTimer(0)

    def timerEvent(self, event):
        if hasattr(self.window, "debug") and (widget := self.parts[0](self.window)):
            self.killTimer(event.timerId())
            del self.parts[0]
            self.watched = widget
            widget.installEventFilter(self)
            widget.update()


def start_page(window):
    return window.start_page.widget()


def checkpoints(window):
    """The list is not on screen until it has rows."""
    return window.debug.checkpoints.table.viewport()


def timeline(window):
    return window.debug.timeline.view and window.debug.timeline.view.lanes.viewport()


def main(began, *arguments):
    class Application(QtWidgets.QApplication):
        def __init__(self, *words):
            super().__init__(*words)
            parts = [] if arguments == ("bare",) else [checkpoints, timeline] if arguments else [start_page]
            self.stopwatch = Stopwatch(self, float(began), parts)

    if arguments == ("bare",):
        app, window = Application([]), QtWidgets.QMainWindow()
        window.setCentralWidget(QtWidgets.QLabel("A bare window"))
        window.resize(1440, 900)
        window.show()
        app.exec()
    QtWidgets.QApplication = Application
    sys.argv = ["stepscope", *arguments]
    from stepscope_gui.main import main as stepscope

    stepscope()


if __name__ == "__main__":
    main(*sys.argv[1:])
