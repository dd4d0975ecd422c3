import asyncio
import contextlib
import os
import traceback

import pytest

from tests.gui.screen import has_x_tools, start_screen


@pytest.fixture(scope="session")
def screen():
    """The display's name. Without the X tools, which `dev.py test` installs on Linux, it is None."""
    if not has_x_tools():
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
        yield None
        return
    display, _processes = start_screen()
    os.environ.update(DISPLAY=display, QT_QPA_PLATFORM="xcb")
    yield display


@pytest.fixture(scope="session")
def qapp_args(screen):
    return ["stepscope"]


@pytest.fixture(scope="session")
def qt_run(qapp):
    from stepscope_gui.shell.startup.event_loop import asyncio_runner

    with asyncio_runner(qapp) as runner:
        yield runner.run


@pytest.fixture(autouse=True)
def no_events_within_a_task(request):
    """A task that runs Qt's event loop kills every other task that wakes meanwhile, which would show only by chance."""
    if "qt_run" not in request.fixturenames:
        yield
        return
    from PySide6.QtCore import QAbstractEventDispatcher

    stacks = []

    def check():
        with contextlib.suppress(RuntimeError):  # asyncio's loop is not running
            if asyncio.current_task() is not None:
                stacks.append("".join(traceback.format_stack(limit=6)))

    dispatcher = QAbstractEventDispatcher.instance(request.getfixturevalue("qapp").thread())
    signals = dispatcher.awake, dispatcher.aboutToBlock
    for signal in signals:
        signal.connect(check)
    yield
    for signal in signals:
        signal.disconnect(check)
    assert not stacks, f"Qt's event loop ran within a task:\n{stacks[0]}"


@pytest.fixture
def user(qt_run, qtbot, qapp):
    """A simulated user of the window. An exception in any slot or task fails the test."""
    from tests.gui.user import User

    return User(qapp)


@pytest.fixture
def learner(qt_run, qtbot, qapp):
    from stepscope_gui.widgets import theme
    from tests.gui.learner import Learner

    yield Learner(qapp)
    theme.use_large_type(qapp, False)
