"""Runs the code blocks of a page of the manual from its top, in an empty folder.

| Fence | What is done with it |
|---|---|
| python | Run, as one program with the page's others. One that begins `# name.py` is saved; a test file is then run. |
| yaml | Saved, and checked. |
| sh, console | Each line is run. After a `$` line, the output must be as shown, where … stands for any text. |
| sql | Compared with a real SQLite store. |
| text | Nothing: it is a drawing or a layout. |
"""

import ast
import contextlib
import os
import re
import runpy
import shlex
import sqlite3
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.gui.test_real_process import eventually

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    """One fenced code block."""

    language: str
    text: str

    @property
    def needs_servers(self):
        return self.language != "text" and "postgresql://" in self.text


def blocks_of(page):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [Block(language or "sh", text) for language, text in found]


class PageRunner:
    """A runner of one page's blocks, which share their variables and their folder."""

    def __init__(self, stepscope, windows, display, runner):
        self.stepscope = stepscope
        self._windows = windows
        self._display = display
        self.runner = runner
        self.names = {"__name__": "sample"}
        self._variables = {}
        self.fleet = None
        self.replacements = {}
        """For each pattern of an address in the manual, that of a server of the test's own."""

    def run_block(self, block):
        text = block.text
        for pattern, address in self.replacements.items():
            text = re.sub(pattern, address, text)
        getattr(self, f"_{block.language}")(text)

    def _text(self, text):
        assert not re.search(r"^(\$ |stepscope |pip |python)", text, re.MULTILINE), "Commands go in a sh fence."

    def _python(self, text):
        if named := re.match(r"# (\S+\.py)\n", text):
            Path(named[1]).write_text(text, "utf-8")
            for name, test in runpy.run_path(named[1]).items():
                if name.startswith("test_"):
                    test()
        elif awaited := eval(compile(text, "the manual", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), self.names):
            self.runner.run(awaited)

    def _yaml(self, text):
        named = re.match(r"# (\S+\.yaml)", text)
        if named:
            file = named[1]
        elif text.startswith("lesson:"):
            file = "sample.lesson.yaml"
        else:
            file = "sample.yaml"
        Path(file).write_text(text, "utf-8")
        self.run_command("check", file)

    def _sql(self, text):
        def tables(database):
            names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: database.execute(f"PRAGMA table_info({name})").fetchall() for (name,) in names}

        self.run_command("run", "example:guess", "--store", "real.db")
        with (
            contextlib.closing(sqlite3.connect("real.db")) as real,
            contextlib.closing(sqlite3.connect(":memory:")) as shown,
        ):
            shown.executescript(text)
            assert tables(shown) == tables(real)

    def _console(self, text):
        for exchange in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            line, _, shown = exchange.partition("\n")
            program, *arguments = shlex.split(line, comments=True)
            result = self.stepscope(*arguments)
            assert program == "stepscope" and result.status in (0, 1, 3), result.err
            pattern = ".*".join(map(re.escape, shown.split("…")))
            assert re.fullmatch(pattern, result.out, re.DOTALL), f"{line} printed:\n{result.out}"
            assert shown or result.status != 1, result.err

    def _sh(self, text):
        for line in text.splitlines():
            words = shlex.split(re.sub(r"\$(\w+)", lambda name: self._variables[name[1]], line), comments=True)
            settings = {}
            while words and re.match(r"[A-Z_]+=", words[0]):
                settings.update([words.pop(0).split("=", 1)])
            if not words:
                self._variables |= settings
            with mock.patch.dict(os.environ, settings):
                self._command(words)

    def _command(self, words):
        match words:
            case []:
                pass
            case ["stepscope", "worker", target, *options, "&"]:
                self.fleet.begin("worker", target, *options)
            case ["stepscope", *arguments]:
                self.run_command(*arguments)
            case ["pip", "install", wanted]:  # tests/setup installs for real
                extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
                assert wanted in (".", *(f".[{name}]" for name in extras))
            case ["python3", "dev.py", command, *options]:  # tests/setup runs these in a checkout of their own
                usage = subprocess.run([sys.executable, ROOT / "dev.py", "?"], capture_output=True, text=True)
                assert f"dev.py {command}" in usage.stdout + usage.stderr
                for option in options:
                    assert option in usage.stderr or (ROOT / option).exists(), option
            case ["createdb", _] | ["temporal", "server", "start-dev", *_]:
                assert self.fleet, "The fixture's servers stand in for these."
            case _:
                raise AssertionError(f"No test knows how to run this command: {shlex.join(words)}")

    def run_command(self, *arguments):
        result = self.stepscope(*arguments)
        assert result.status in (0, 3), f"{shlex.join(map(str, arguments))}\n{result.out}{result.err}"
        if self._windows:
            target, store, _ = self._windows.pop()
            is_code = target and re.search(r"^example:|\.(py|yaml|json)\b", target)
            # A window stays open whatever it thinks of its target, so that is asked separately.
            if is_code:
                self.run_command("check", target)
            else:
                self.run_command("runs", "--store", store or target)
            if self._display:
                self._open_window(arguments)
        return result

    def _open_window(self, arguments):
        environment = os.environ | {"DISPLAY": self._display, "QT_QPA_PLATFORM": "xcb"}
        command = [sys.executable, "-P", "-m", "stepscope_gui", *arguments]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as app:

            def names_what_is_open():
                assert app.poll() is None, app.stderr.read()
                search = ["xdotool", "search", "--all", "--pid", str(app.pid), "--name", ". Stepscope$"]
                return subprocess.run(search, env=environment, capture_output=True).returncode == 0

            try:
                eventually(names_what_is_open, f"a window for {shlex.join(arguments)}")
            finally:
                app.terminate()
            errors = app.stderr.read()
        assert (app.returncode, "Traceback" in errors) == (0, False), errors
