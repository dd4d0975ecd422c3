"""Times the real command up to its first paint: python -m tests.benchmarks.opening BEGAN [bare | ARGUMENT...]"""

import json
import os
import sys
import time

from PySide6 import QtCore, QtWidgets


class Stopwatch(QtCore.QObject):
    """Watches all events only until the first paint, as that is slow. Then it waits for the page or the run."""

    def __init__(self, app, began, awaits_a_run):
        super().__init__()
        self.app, self.began, self.awaits_a_run, self.first = app, began, awaits_a_run, None
        app.installEventFilter(self)

    def eventFilter(self, widget, event):
        if event.type() == QtCore.QEvent.Type.Paint and widget.isWidgetType():
            if self.first is None:
                self.first, self.window = time.time() - self.began, widget.window()
                self.app.removeEventFilter(self)
                self.startTimer(2)
            else:
                QtCore.QTimer.singleShot(0, self.stop)
        return False

    def timerEvent(self, event):
        window = self.window
        if not hasattr(window, "furnish"):
            self.stop()
        if hasattr(window, "debug") and (window.debug.checkpoints.table.rows.rowCount() or not self.awaits_a_run):
            self.killTimer(event.timerId())
            awaited = window.debug.checkpoints.table.viewport() if self.awaits_a_run else window.start_page.widget()
            awaited.installEventFilter(self)
            awaited.update()

    def stop(self):
        print(json.dumps([self.first, time.time() - self.began]), flush=True)
        os._exit(0)


def main(began, *arguments):
    class Application(QtWidgets.QApplication):
        def __init__(self, *words):
            super().__init__(*words)
            self.stopwatch = Stopwatch(self, float(began), bool(arguments) and arguments != ("bare",))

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
