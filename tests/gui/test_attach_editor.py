"""Run, Attach an editor."""

import json
import socket

from PySide6.QtGui import QGuiApplication

from tests.editor import conftest
from tests.workflow_files import COUNTER, write_workflow

editors = conftest.editors


async def test_the_window_listens_when_asked_and_waits_for_the_editor(user, editors, tmp_path):
    flow = write_workflow(tmp_path, COUNTER)
    await user.launch(flow)
    status = user.window.editor
    assert not status.isVisible()
    await user.choose("Run", "Attach an editor")
    dialog = await user.sees_dialog("Attach an editor")
    assert dialog.port.value() == 5678
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        dialog.port.setValue(port)
        await user.click("Listen", dialog)
        await user.until(lambda: "another program uses that port" in dialog.problem.text())
    dialog.waits.setChecked(True)
    await user.click("Listen", dialog)
    await user.sees(status.text, f"Listening at 127.0.0.1:{port}, no editor attached")
    await user.click("Copy", dialog)
    (configuration,) = json.loads(QGuiApplication.clipboard().text())["configurations"]
    assert configuration["connect"] == {"host": "127.0.0.1", "port": port}
    await user.click("Close", dialog)

    await user.until(user.window.commands.go.isEnabled)
    user.window.commands.go.trigger()
    await user.sees_dialog("Attach an editor")
    await user.click("Cancel the run", dialog)
    await user.sees_card("Nothing was run")

    await user.until(user.window.commands.go.isEnabled)
    user.window.commands.go.trigger()
    await user.sees(status.text, f"Waiting for an editor at 127.0.0.1:{port}")
    editor = await editors.attach(port, flow, "self.calls += 1")
    await editor.stops()
    await user.sees(status.text, f"Stopped in the editor at 127.0.0.1:{port}")
    await user.click("Stop listening", dialog)
    await editor.event("terminated")
    await user.until(lambda: not status.isVisible() and not user.session.debugger.workflow.busy)

    await user.click("Listen", dialog)
    await user.until(status.isVisible)
    await user.launch(flow)
    assert not user.session.debugger.workflow.editor.is_on
