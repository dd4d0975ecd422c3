import pytest

import stepscope as ss
from stepscope.design.checking.catalogue import catalogue_in_parts, search
from stepscope.design.editing.document import DesignDocument
from stepscope.design.editing.skeleton import write_skeleton
from tests.design.checking import check_design
from tests.support import drain

BASE = '''
    import enum
    from dataclasses import dataclass
    from typing import Annotated, Literal, Optional
    from pydantic import Field
    from stepscope import Context, Executor as Base, handler

    raise SystemExit("this file must only be read")

    Percent = Annotated[int, Field(ge=0, le=100)]

    class Mode(enum.Enum):
        FAST = "fast"

    @dataclass
    class Order:
        total: float

    class Rush(Order): ...

    class Pricer(Base):
        """Prices
        an order.

        More."""

        def __init__(self, id, rate: Percent, mode: "Mode" = Mode.FAST, *, tags: Optional[list[str]] = None,
                     unit: Literal["kg", "lb"] = "kg", example: Order = None, client=None): ...

        @handler
        async def price(self, order: Order, ctx: Context[float]): ...
'''
DERIVED = """
    import stepscope as ss
    from base import Pricer, Rush

    class Middle(Pricer): ...
    class Cheap(Middle): ...
    class Abstract(ss.Executor): ...
    class Helper: ...

    @ss.executor(id="x")
    def shout(text: str, ctx: ss.Context[Rush]): ...
"""


def catalogue(folder):
    return [entry for part in catalogue_in_parts(folder) for entry in part]


@pytest.fixture
def project(write, tmp_path):
    write("base.py", BASE)
    for name in ("derived.py", ".hidden/derived.py", "env/derived.py"):
        write(name, DERIVED)
    write("env/pyvenv.cfg", "")
    write("broken.py", "x = 1\nclass (")
    return tmp_path


def test_executors_are_found_by_reading(project):
    found = {each.use: each for each in catalogue(project) if each.file}
    assert list(found) == ["base.py:Pricer", "derived.py:Middle", "derived.py:Cheap", "derived.py:shout"]
    cheap = found["derived.py:Cheap"]
    assert (found["base.py:Pricer"].doc, cheap.accepts.label, cheap.sends.label) == (
        "Prices an order.",
        "Order",
        "float",
    )
    assert cheap.required == ["rate"]
    assert cheap.parameters["properties"] == {
        "rate": {"type": "integer", "minimum": 0, "maximum": 100},
        "mode": {"enum": ["fast"], "x-names": ["FAST"]},
        "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}], "default": None},
        "unit": {"enum": ["kg", "lb"], "default": "kg"},
        "example": {"type": "object", "properties": {"total": {"type": "number"}}, "default": None},
        "client": {"default": None},
    }


def test_search_puts_titles_first(project):
    assert [each.use for each in search(catalogue(project), "OUTPUT")] == ["output", "workflow"]


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("derived.py:shout", "derived.py:Cheap, with: {rate: 5, mode: FAST, tags: }", None),
        ("derived.py:shout", "derived.py:shout", "a sends Rush, but b accepts str"),
        ("request, with: {answer: {type: integer}}", "derived.py:shout", "a sends int, but b accepts str"),
        ("derived.py:shout", "derived.py:Cheap", "b needs 'rate'"),
        ("derived.py:shout", "derived.py:Cheap, with: {rate: 101}", "at most 100"),
        ("derived.py:shout", "derived.py:Cheap, with: {rat: 1}", "Did you mean rate?"),
        ("derived.py:shout", "derived.py:Cheep", "Did you mean Cheap?"),
        ("derived.py:shout", "derive.py:Cheap", "Did you mean derived.py?"),
        ("derived.py:shout", "derived.py:Helper", "not an executor"),
        ("derived.py:shout", "broken.py:A", "broken.py:2: This is not valid Python"),
    ],
)
def test_problems_with_python_are_found_by_reading(first, second, words, project, write):
    executors = f"{{a: {{use: {first}}}, b: {{use: {second}}}}}"
    found = check_design(
        write("d.yaml", f"stepscope: 1\nstart: a\nexecutors: {executors}\nedges: [{{from: a, to: b}}]")
    )
    assert [words in each.message for each in found] == ([True] if words else []), found
    assert all(each.executor == "b" or each.edge == 0 for each in found)


async def test_a_skeleton_runs_and_overwrites_nothing(write, tmp_path):
    mine = write("price_check.py", "mine = 1")
    entry = write_skeleton(tmp_path, "PriceCheck")
    assert (entry.use, mine.read_text()) == ("price_check_2.py:PriceCheck", "mine = 1")
    assert write_skeleton(tmp_path, "Json").file.name == "json_2.py"
    assert write_skeleton(tmp_path, "check the VAT").use == "check_the_vat.py:CheckTheVAT"
    with pytest.raises(ss.StepscopeError, match="cannot be the name"):
        write_skeleton(tmp_path, "../x")
    document = DesignDocument.new(tmp_path / "d.yaml")
    document.connect(document.add(entry.use, arguments={"prefix": "> "}), document.add("output"))
    document.save()
    async with ss.CheckpointManager.in_memory() as manager:
        run = await ss.start(ss.load_design(document.path), "hi", checkpoints=manager)
        await drain(run)
        assert run.outputs == ["> hi"]
