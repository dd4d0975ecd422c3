"""What going on may import and run to find a stored class, and what it may not."""

import textwrap
from dataclasses import dataclass
from typing import Generic, TypeVar

import pytest
from pydantic import BaseModel, create_model

import stepscope as ss
from stepscope.graph.program import Program
from tests.engine.parts import chain, driven, in_new_process, rehydrated, show
from tests.support import drain

T = TypeVar("T")

MODEL = """
from dataclasses import dataclass
print("imported")
@dataclass
class Quote:
    cents: int
"""
FLOW = """
import stepscope as ss

@ss.executor
async def price(n: int, ctx):
{price}

@ss.executor
async def confirm(quote, ctx):
    ctx.output({confirm})

workflow = ss.WorkflowBuilder(price).add_edge(price, confirm).build()
"""
START = """
async with await ss.start(workflow, 5, checkpoints=manager) as run:
    await drain(run)
print((await manager.list(run.id))[1].id)
"""
GO_ON = """
try:
    async with await ss.rehydrate(workflow, {checkpoint!r}, checkpoints=manager) as run:
        await drain(run)
    print(run.outputs)
except ss.StepscopeError as error:
    print(error)
"""
IMPORTING = "from {module} import Quote\nctx.send(Quote(n))"


def write_flow(folder, price, confirm="quote.cents"):
    (folder / "flow.py").write_text(FLOW.format(price=textwrap.indent(price, "    "), confirm=confirm))


def start(folder):
    return in_new_process(folder, START, "from flow import workflow").split()[-1]


def go_on(folder, checkpoint):
    return in_new_process(folder, GO_ON.format(checkpoint=checkpoint), "from flow import workflow")


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """One with a message whose class is in a module that only a handler imports."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "models.py").write_text(MODEL)
    write_flow(tmp_path, IMPORTING.format(module="models"))
    return start(tmp_path)


def test_going_on_imports_the_module_and_viewing_does_not(tmp_path, checkpoint):
    assert go_on(tmp_path, checkpoint).split() == ["imported", "[5]"]
    viewed = in_new_process(tmp_path, f"print((await manager.load({checkpoint!r})).messages)", "import flow")
    assert "StoredObject" in viewed
    assert "imported" not in viewed


def test_a_module_that_the_project_does_not_import_is_not_imported_for_a_store(tmp_path, checkpoint):
    write_flow(tmp_path, "ctx.send(n)")
    said = go_on(tmp_path, checkpoint)
    assert "the loaded code has no class models:Quote" in said
    assert "imported" not in said


def test_an_error_in_that_module_is_named(tmp_path, checkpoint):
    (tmp_path / "models.py").write_text("import not_installed")
    assert "No module named 'not_installed'" in go_on(tmp_path, checkpoint)


def test_a_class_of_a_library_that_another_library_requires_comes_back(tmp_path, monkeypatch):
    libraries = tmp_path / "site-packages"
    sources = {"client": "def Quote(n):\n    import wire\n    return wire.Quote(n)", "wire": MODEL}
    for name, source in sources.items():
        (info := libraries / f"{name}-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\nRequires-Dist: Wire>=1\n")
        (info / "top_level.txt").write_text(name)
        (libraries / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(libraries)
    write_flow(tmp_path, IMPORTING.format(module="client"))
    assert go_on(tmp_path, start(tmp_path)).split() == ["imported", "[5]"]


def test_a_handlers_own_class_is_made_from_todays_code_without_running_the_handler(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    price = """
print("the handler ran")
from dataclasses import dataclass
@dataclass
class Quote:
    cents: int
    def total(self):
        return self.cents * {factor}
ctx.send(Quote(n))
"""
    write_flow(tmp_path, price.format(factor=2), "quote.total()")
    checkpoint = start(tmp_path)
    write_flow(tmp_path, price.format(factor=3), "quote.total()")
    assert go_on(tmp_path, checkpoint) == "[15]"


async def test_each_build_gets_its_own_copy_of_a_class_that_only_its_helpers_name(manager):
    def build():
        @dataclass
        class Note:
            text: str

        tools = {"wrap": lambda text: Note(text), "is_note": lambda value: isinstance(value, Note)}

        @ss.executor
        async def wrap(text, ctx):
            ctx.send(tools["wrap"](text))

        @ss.executor
        async def check(note, ctx):
            ctx.output(tools["is_note"](note))

        return chain(wrap, check).build()

    first = await driven(build(), "a", manager)
    second = await rehydrated(build(), manager, first, 1)
    await drain(second)
    assert first.outputs == second.outputs == [True]


class Seat(BaseModel):
    row: int


class Page(BaseModel, Generic[T]):
    items: list[T]


def test_a_generic_model_keeps_the_name_that_the_release_stored():
    names = Program(chain(show).build()).codec.names
    assert names.find(f"{__name__}:Page[list[Union[Seat, NoneType]]]").__name__ == "Page[list[Union[Seat, NoneType]]]"
    assert names.name(Page[Seat]) == f"{__name__}:Page[Seat]"


@pytest.mark.parametrize(
    "name",
    [
        "{module}:Page[print('ran')]",
        "{module}:Page[\"print('ran')\"]",
        "{module}:Page[list[\"print('ran')\"]]",
        "{module}:Page[Literal[print('ran')]]",
        "{module}:Page#'{module}:Page'['builtins:print']",
        "{module}:Page[" + "list[" * 500 + "int" + "]" * 501,
        "this:Zen",
        "json.tool.__main__:Tool",
        "../elsewhere:Class",
        ":",
    ],
    ids=range(10),
)
def test_a_name_from_a_store_runs_no_code_of_its_own(name, capsys):
    assert Program(chain(show).build()).codec.names.find(name.format(module=__name__)) is None
    assert capsys.readouterr().out == ""


async def test_a_value_whose_class_cannot_be_put_together_again_is_refused_when_it_is_saved():
    @dataclass
    class Digest(bytes):
        pass

    @ss.executor
    async def keep(message, ctx):
        ctx.state["digest"] = Digest()

    run = await driven(chain(keep).build())
    assert run.status == "failed"
    assert "'digest' of keep cannot be stored, since a stored Digest cannot be rebuilt" in str(run.error)


async def test_an_argument_of_a_call_is_never_restored_and_so_may_have_any_class():
    @ss.executor
    async def send(name, ctx):
        ctx.output(await ctx.effect("send", lambda row: type(row).__name__, create_model(name)()))

    assert (await driven(chain(send).build(), "Row")).outputs == ["Row"]
