"""Targets as people have them."""

import contextlib
import os
import subprocess
import sys
import textwrap

import pytest

from stepscope.adapters.targets import example_files, parse_target
from stepscope.errors import StepscopeError
from stepscope.history.runs import run_records
from stepscope.runtime.loading import LoadError
from tests.workflow_files import replace_in

SAY = """\
import stepscope as ss

def saying(value, name="say"):
    @ss.executor(id=name)
    async def say(message, ctx):
        ctx.output(value() if callable(value) else value)
    return say

"""


def saying(expression, before=""):
    return f"{SAY}{before}\nworkflow = ss.WorkflowBuilder(saying({expression})).build()\n"


def files(folder, sources):
    """Returns the first."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / next(iter(sources))


@pytest.fixture(autouse=True)
def with_bytecode(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


LAYOUTS = {
    "neighbour": {"flow.py": saying("WORD", "from words import WORD"), "words.py": "WORD = 'é'"},
    "relative": {
        "shop/flows/main.py": saying("WORD", "from ..words import WORD"),
        "shop/__init__.py": "",
        "shop/flows/__init__.py": "",
        "shop/words.py": "WORD = 'é'",
    },
    "neighbour within a package": {
        "shop/flow.py": saying("WORD", "from words import WORD"),
        "shop/__init__.py": "",
        "shop/words.py": "WORD = 'é'",
    },
    "package itself": {"shop/__init__.py": saying("WORD", "from .words import WORD"), "shop/words.py": "WORD = 'é'"},
    "folder without __init__": {"flow.py": saying("WORD", "from lib.words import WORD"), "lib/words.py": "WORD = 'é'"},
    "imported standard name": {"json.py": saying("json.loads('\"é\"')", "import json")},
    "other standard name": {"colorsys.py": saying("'é' * len(colorsys.__all__[:1])", "import colorsys")},
    "name of a library": {"msgspec.py": saying("'é'")},
    "spaces and accents": {"Mes données/工作 flow (1).py": saying("'é'")},
    "capitals": {"FLOW.PY": saying("'é'")},
    "dots": {"flow.v2.py": saying("'é'")},
    "__main__": {"__main__.py": saying("'é'", "if __name__ == '__main__': raise SystemExit")},
    "byte order mark and CRLF": {"flow.py": saying("'é'").replace("\n", "\r\n").encode("utf-8-sig")},
    "declared encoding": {"flow.py": ("# coding: latin-1\n" + saying("'é'")).encode("latin-1")},
    "own options": {
        "flow.py": saying(
            "p.parse_args().word",
            "import argparse\np = argparse.ArgumentParser()\np.add_argument('--word', default='é')",
        )
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_a_file_loads_wherever_it_lies_and_however_it_was_saved(embedded, tmp_path, layout, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    assert await embedded.result_of(files(tmp_path, LAYOUTS[layout])) == ["é"]


ONE = "ss.WorkflowBuilder(saying(1)).build()"
PARENT = """
    def parent_of(child):
        inner = ss.SubWorkflow("inner", child)
        return ss.WorkflowBuilder(inner).add_edge(inner, saying(2)).build()
"""


@pytest.mark.parametrize(
    ("source", "name", "result"),
    [
        (f"def build(): return {ONE}", "", 1),
        (f"def build(): return {ONE}\nworkflow = build()", "", 1),
        (f"def make(size=3) -> 'ss.Workflow': return {ONE}\ndef other(size) -> ss.Workflow: ...", "", 1),
        (f"workflow = {ONE}\nalias = workflow", "", 1),
        (f"def build(): return {ONE}\ndef main(): ss.WorkflowBuilder(saying(3))", "", 1),
        (f"child = {ONE}\nworkflow = parent_of(child)", "", 2),
        (f"def child(): return {ONE}\ndef build() -> ss.Workflow: return parent_of(child())", "", 2),
        (f"child = {ONE}\nworkflow = parent_of(child)", ":child", 1),
        (f"class Flows:\n    small = {ONE}", ":Flows.small", 1),
        ("builder = ss.WorkflowBuilder(saying(1))", ":builder", 1),
    ],
)
async def test_the_workflow_is_found(embedded, tmp_path, source, name, result):
    flow = files(tmp_path, {"flow.py": SAY + textwrap.dedent(PARENT) + source})
    assert await embedded.result_of(f"{flow}{name}") == [result]


@pytest.mark.filterwarnings("ignore:coroutine 'main' was never awaited")
@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (f"small = {ONE}\nlarge = {ONE}", "", r"several workflows: small, large\. Name one, as in flow\.py:small"),
        ("", "", "it has no workflow"),
        (f"workflow = {ONE}", ":workflo", "Did you mean workflow"),
        ("workflow = 3", ":workflow", "gives a int, not a workflow"),
        ("def build(size): ...", ":build", "needs no arguments"),
        ("import asyncio\nasync def main(): ...\nasyncio.run(main())", "", r"line 11\).*loop\. Put .* if __name__"),
        ("raise SystemExit", "", r"line 9\): SystemExit: Put what the script does"),
        ("\nx = = 1", "", r"flow\.py, line 10\).*SyntaxError"),
        ("import not_installed", "", r"line 9\).*No module named 'not_installed'"),
        ("def build() -> ss.Workflow:\n    return {}['key']", "", r"line 10\).*KeyError"),
        ("ss.WorkflowBuilder(saying(1)).add_edge(saying(2, 'a'), saying(3, 'b')).build()", "", "cannot be built"),
    ],
)
async def test_a_file_that_gives_no_workflow_says_why(embedded, tmp_path, source, name, message):
    flow = files(tmp_path, {"flow.py": SAY + source})
    with pytest.raises(LoadError, match=message):
        await embedded.runner.load(f"{flow}{name}")


def save_within_the_same_second(path, old, new):
    second = path.stat().st_mtime_ns // 10**9
    replace_in(path, old, new)
    os.utime(path, ns=(second * 10**9 + 999_999_999,) * 2)


@pytest.mark.parametrize(
    "flow",
    [
        saying("words.WORD", "from lib import words"),
        saying("lambda: __import__('lib.words').words.WORD"),
    ],
    ids=["on import", "within a handler"],
)
async def test_a_local_module_is_reloaded_even_if_its_size_and_second_are_the_same(embedded, tmp_path, flow):
    flow = files(tmp_path, {"flow.py": flow, "lib/words.py": "WORD = 'one'"})
    words = tmp_path / "lib/words.py"
    assert await embedded.result_of(flow) == ["one"]
    (cached,) = (tmp_path / "lib/__pycache__").iterdir()
    os.utime(cached, ns=(words.stat().st_mtime_ns,) * 2)
    save_within_the_same_second(words, "one", "two")
    assert await embedded.result_of(flow) == ["two"]


async def test_every_file_on_the_way_to_an_error_is_watched(embedded, tmp_path):
    flow = files(tmp_path, {"flow.py": saying("1", "import middle"), "middle.py": "import deep", "deep.py": "\n1 / 0"})
    with pytest.raises(LoadError) as refusal:
        await embedded.runner.load(str(flow))
    assert (refusal.value.failure.file, refusal.value.failure.line) == (str(tmp_path / "deep.py"), 2)
    assert sorted(map(os.path.basename, refusal.value.files)) == ["deep.py", "flow.py", "middle.py"]


async def test_after_a_failed_reload_the_live_run_still_has_its_own_modules(embedded, tmp_path):
    source = saying("lambda: [lib.words.WORD, __import__('late').WORD]", "import lib.words")
    flow = files(tmp_path, {"flow.py": source, "lib/words.py": "WORD = 'old'", "late.py": "WORD = 'late'"})
    await embedded.started(flow)
    files(tmp_path, {"flow.py": source + "1 / 0", "lib/words.py": "WORD = 'newer'"})
    with pytest.raises(LoadError):
        await embedded.runner.load(str(flow))
    assert embedded.outputs(await embedded.runner.advance(None)) == [["old", "late"]]


async def test_two_projects_with_the_same_names_do_not_mix(embedded, tmp_path):
    for word in ("first", "second"):
        sources = {"flow.py": saying("WORD", "from words import WORD"), "words.py": f"WORD = {word!r}"}
        assert await embedded.result_of(files(tmp_path / word, sources)) == [word]


@pytest.mark.parametrize("first", ["WORD = 'first'", "WORD = broken"])
async def test_a_folder_without_init_does_not_hide_the_next_projects_package(embedded, tmp_path, first):
    flow = saying("WORD", "from kit.words import WORD")
    with contextlib.suppress(LoadError):
        await embedded.runner.load(str(files(tmp_path / "a", {"flow.py": flow, "kit/words.py": first})))
    sources = {"flow.py": flow, "kit/__init__.py": "WORD = 'second'", "kit/words.py": "from kit import WORD"}
    assert await embedded.result_of(files(tmp_path / "b", sources)) == ["second"]


async def test_a_module_is_found_from_the_current_folder_and_reloaded(rig, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flow = files(tmp_path, {"shop/flow.py": saying("'one'"), "shop/__init__.py": ""})
    assert await rig.result_of("shop.flow:workflow") == ["one"]
    replace_in(flow, "'one'", "'other'")
    assert await rig.result_of("shop.flow:workflow") == ["other"]


async def test_an_installed_module_gives_new_objects_for_each_run(embedded, tmp_path, monkeypatch):
    files(tmp_path, {"site-packages/installed_flow.py": saying("1")})
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    live = await embedded.started("installed_flow:workflow")
    await embedded.runner.load("installed_flow:workflow")
    assert (await embedded.runner.rehydrate(live.head, {}, None)).run != live.run
    del sys.modules["installed_flow"]


SCRIPT = """
import asyncio, sys
from dataclasses import dataclass
import stepscope as ss

@dataclass
class Order:
    total: int

@ss.executor
async def take(order: Order, ctx):
    ctx.output(type(order) is Order)

workflow = ss.WorkflowBuilder(take).build()

async def main():
    async with ss.CheckpointManager.sqlite(sys.argv[1]) as manager:
        await ss.start(workflow, Order(3), checkpoints=manager)

if __name__ == "__main__":
    asyncio.run(main())
"""


@pytest.mark.parametrize(
    "layout", [{"orders.py": SCRIPT}, {"queue.v1.PY": SCRIPT}, {"a/b.py": SCRIPT, "a/__init__.py": ""}]
)
async def test_a_run_that_a_script_started_goes_on_when_the_file_is_opened(embedded, tmp_path, layout):
    script = files(tmp_path, layout)
    subprocess.run([sys.executable, script, embedded.store], check=True)
    await embedded.runner.load(str(script))
    await embedded.runner.resume(*run_records(embedded.record_store), None)
    assert embedded.outputs(await embedded.runner.advance(None)) == [True]


@pytest.mark.parametrize("name", example_files())
async def test_each_example_can_be_started_beside_a_live_run_of_itself(embedded, name):
    first, second = [await embedded.started(f"example:{name}") for _ in range(2)]
    assert first.run != second.run


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flwo.py", "There is no file flwo.py. Did you mean flow.py?"),
        ("example:gues", "Did you mean guess?"),
        ("guess", "Did you mean example:guess?"),
        ("flow.txt", "is not a target"),
        ("", "is not a target"),
    ],
)
def test_a_mistyped_target_gets_a_hint(tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(files(tmp_path, {"flow.py": ""}).parent)
    with pytest.raises(StepscopeError) as refusal:
        parse_target(text)
    assert message in str(refusal.value)


def test_a_target_keeps_its_meaning_in_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(files(tmp_path, {"flow.py": ""}).parent)
    target = parse_target("flow.py:build")
    monkeypatch.chdir(tmp_path.parent)
    assert parse_target(str(target)) == target
    assert (target.title, target.default_store) == ("flow.py:build", tmp_path / ".stepscope/runs.db")


async def test_a_missing_module_names_the_python_that_lacks_it(embedded, tmp_path):
    (tmp_path / "needy.py").write_text("import not_installed_here")
    for target, place in ((str(tmp_path / "needy.py"), "needy.py"), ("not_installed_here:flow", "")):
        with pytest.raises(LoadError, match="choose your project's interpreter with --python") as refusal:
            await embedded.runner.load(target)
        assert sys.executable in str(refusal.value)
        assert refusal.value.failure.file.rpartition("/")[2] == place
