"""A desktop's notification service, on a message bus of its own."""

import contextlib
import subprocess

from PySide6.QtCore import ClassInfo, QObject, Signal, Slot
from PySide6.QtDBus import QDBusConnection, QDBusMessage

_NAME = "org.freedesktop.Notifications"
_CLOSED_BY_CALL = 3
_CONFIG = """<busconfig>
  <listen>unix:tmpdir=/tmp</listen>
  <policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""


@ClassInfo({"D-Bus Interface": _NAME})
class NotificationService(QObject):
    ActionInvoked = Signal("uint", str)
    NotificationClosed = Signal("uint", "uint")

    def __init__(self, bus):
        super().__init__()
        self._bus = bus
        self.shown = []
        self.closed = []

    @Slot(QDBusMessage)
    def GetServerInformation(self, call):
        call.setDelayedReply(True)
        reply = call.createReply()
        reply.setArguments(["Test", "Stepscope", "1", "1.2"])
        self._bus.send(reply)

    @Slot(result="QStringList")
    def GetCapabilities(self):
        return ["actions", "body", "body-markup"]

    @Slot(str, "uint", str, str, str, "QStringList", "QVariantMap", int, result="uint")
    def Notify(self, application, replaces, icon, summary, body, actions, hints, timeout):
        self.shown.append((summary, body))
        return len(self.shown)

    @Slot("uint")
    def CloseNotification(self, id):
        self.closed.append(id)
        self.NotificationClosed.emit(id, _CLOSED_BY_CALL)

    def click(self):
        self.ActionInvoked.emit(len(self.shown), "default")


@contextlib.contextmanager
def notification_service(folder, monkeypatch):
    """Processes that the test starts from now on find it."""
    config = folder / "bus.conf"
    config.write_text(_CONFIG)
    command = ["dbus-daemon", f"--config-file={config}", "--print-address", "--nofork"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as daemon:
        try:
            address = daemon.stdout.readline().strip()
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
            bus = QDBusConnection.connectToBus(address, address)
            service = NotificationService(bus)
            everything = QDBusConnection.RegisterOption.ExportAllContents
            assert bus.registerObject("/org/freedesktop/Notifications", service, everything)
            assert bus.registerService(_NAME)
            yield service
            QDBusConnection.disconnectFromBus(address)
        finally:
            daemon.terminate()
