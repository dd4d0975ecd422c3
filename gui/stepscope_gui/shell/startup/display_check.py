"""Finds out, without importing Qt, what would make Qt abort instead of showing a window."""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path


def obstacle_to_a_window() -> str:
    platforms = set((os.environ.get("QT_QPA_PLATFORM") or "wayland;xcb").split(";"))
    if not sys.platform.startswith("linux") or "xcb" not in platforms or platforms - {"wayland", "xcb"}:
        return ""
    if "wayland" in platforms and os.environ.get("WAYLAND_DISPLAY"):
        return ""
    if not os.environ.get("DISPLAY"):
        return "There is no display to open the window on: neither DISPLAY nor WAYLAND_DISPLAY is set."
    spec = importlib.util.find_spec("PySide6")
    plugin = None
    if spec and spec.origin:
        plugin = Path(spec.origin).parent / "Qt/plugins/platforms/libqxcb.so"
    try:
        if plugin is not None and plugin.exists():
            ctypes.CDLL(str(plugin))
        xcb = ctypes.CDLL("libxcb.so.1")
    except OSError as error:
        return f"Qt needs a system library that is missing: {error}\nIn a checkout, python3 dev.py run installs it."
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    if xcb.xcb_connection_has_error(connection):
        return f"There is no display to open the window on: {os.environ['DISPLAY']} does not answer."
    # The connection stays open, as a server resets when its last client leaves.
    return ""
