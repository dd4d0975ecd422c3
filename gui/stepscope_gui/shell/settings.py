"""What the window remembers between starts."""

import contextlib
import json

from PySide6.QtCore import QByteArray, QSettings

from stepscope_resources.home import make_private_folder, user_folder

_MOST_RECENT = 10


class Settings:
    """The user's settings, which are kept in settings.ini in the user's folder."""

    def __init__(self) -> None:
        with contextlib.suppress(OSError):  # the window also works where it cannot save its settings
            make_private_folder(user_folder())  # Qt would make it for all to read
        self._file = QSettings(str(user_folder() / "settings.ini"), QSettings.Format.IniFormat)
        self._overridden_prefixes: tuple[str, ...] = ()
        self._overrides: dict[str, str | QByteArray] = {}

    def override(self, prefixes: tuple[str, ...]) -> None:
        """Until `drop_overrides`, changes to the keys with these prefixes are only kept in memory."""
        self._overridden_prefixes = prefixes

    def drop_overrides(self, *keys: str) -> None:
        """Drop the unsaved changes to these keys or, with none, to all keys."""
        if not keys:
            self._overrides = {}
            self._overridden_prefixes = ()
        for key in keys:
            self._overrides.pop(key, None)

    def text(self, key: str, default: str = "") -> str:
        value = self._overrides.get(key, self._file.value(key, default))
        return value if isinstance(value, str) else default

    def data(self, key: str) -> QByteArray:
        value = self._overrides.get(key, self._file.value(key))
        return value if isinstance(value, QByteArray) else QByteArray()

    def set(self, key: str, value: str | QByteArray) -> None:
        if key.startswith(self._overridden_prefixes):
            self._overrides[key] = value
            return
        self._file.setValue(key, value)
        self._file.sync()

    def recent(self) -> list[str]:
        return [line for line in self.text("recent").split("\n") if line]

    def recent_stores(self) -> dict[str, str]:
        """For each recent target that was given a store other than its default one, the last such store."""
        try:
            return {name: str(store) for name, store in json.loads(self.text("recent_stores", "{}")).items()}
        except (ValueError, AttributeError):  # the file was edited by hand
            return {}

    def set_recent_store(self, target: str, store: str) -> None:
        recent = self.recent()
        stores = {name: each for name, each in self.recent_stores().items() if name in recent}
        self.set("recent_stores", json.dumps(stores | {target: store}))

    def add_recent(self, opened: str) -> None:
        self.set("recent", "\n".join([opened, *(each for each in self.recent() if each != opened)][:_MOST_RECENT]))
