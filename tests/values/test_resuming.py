"""Any value that saves also resumes, with the same code in a new process. VALUE_SEEDS sets how many seeds are tried."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.engine.parts import printed, spawn
from tests.values import project

SEEDS = range(int(os.environ.get("VALUE_SEEDS", "1")))
VALUES_FOR_EACH_SEED = 60
ENGINES = ["native_flow.py", "langgraph_flow.py", "agent_framework_flow.py"]

LEAVES = [
    *("None", "True", "2**70", "-0.0", "float('nan')", "'$'", "'\\ud800'", "b'\\xff'", "range(3)"),
    *("dt.datetime(2021, 10, 31, 2, 30, tzinfo=dt.UTC, fold=1)", "Decimal('1.10')", "Level('unheard of')"),
    *(
        "lazy_status()",
        "lazy_library()",
        "local_enum()",
        "functional_enum()",
        "nested_enum()",
        "registered_on_import()",
    ),
    *("Page[Seat](items=[Seat(row=1)])", "Page[int | None](items=[None])", "Page[Optional[int]](items=[1])"),
    *("Page[Literal['a.b:#', Level.LOW]](items=[Level.LOW])", "Page[Positive](items=[2])", "Named[int](value=1)"),
    *("Page[List[Page[Seat]]](items=[[Page[Seat](items=[])]])", "Page[tuple[int, ...]](items=[(1,)])"),
    *("page_of_other_seats()", "page_of_local()", "local_generic()", "lazy_generic()", "Rectangle(2, 3)"),
    *("Page[Callable[[int], str]](items=[])", "Seat.model_construct()"),
]
WRAPPERS = [
    *("[{}, {}]", "({}, {})", "{{'$': {}, 1: {}}}", "deque([{}, {}], 5)", "OrderedDict(b={}, a={})"),
    *("Page[Any](items=[{}, {}])", "with_attributes({}, {})", "labelled_pair({}, {})"),
    *("lazy_model({}, {})", "lazy_relative({}, {})", "by_name({}, {})", "made_by_lazy_module({}, {})"),
    *("local_dataclass({}, {})", "local_models({}, {})", "local_namedtuple({}, {})", "created_model({}, {})"),
    "lazy_namesakes({}, {})",
    *("made_dataclass({}, {})", "FIRST({}, {})", "SECOND({}, {})", "built({}, {})", "Maker().make({}, {})"),
]


def generated(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(LEAVES)
    return rng.choice(WRAPPERS).format(generated(rng, depth - 1), generated(rng, depth - 1))


def command(folder, *arguments):
    process = spawn(folder, "-P", "-m", "stepscope_gui", "--json", *arguments)
    out, err = process.communicate(timeout=120)
    assert out, err
    return json.loads(out), err


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(project.__file__).parent, tmp_path / "project", ignore=lambda *_: ["__init__.py"])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flow", ENGINES)
def test_generated_values_resume_in_a_new_process(folder, flow, seed):
    rng = random.Random(f"{flow} {seed}")
    expressions = [*LEAVES, *(each.format(1, 2) for each in WRAPPERS)]
    expressions += [generated(rng, 3) for _ in range(VALUES_FOR_EACH_SEED)]
    rng.shuffle(expressions)
    (folder / "expressions.json").write_text(json.dumps(expressions))
    expected = json.loads(printed(spawn(folder, "-c", "import makers; makers.print_descriptions()")))

    waiting, err = command(folder, "run", flow, "--input", '{"n": 1}')
    assert (waiting["status"], "cannot" in err) == ("waiting", False), (waiting, err)
    resumed, err = command(folder, "resume", flow, "--answer", "true")

    assert resumed.get("status") == "finished", (resumed, err)
    described = json.loads((folder / "described.json").read_text())
    assert dict(zip(expressions, described, strict=True)) == dict(zip(expressions, expected, strict=True))


LOST = [
    ("closure(3)", "Scaled", "uses the variable 'factor' of the function closure"),
    ("changed_afterwards(2)", "Taxed", "sets an attribute of the class"),
    ("cached_enum().OK", "Status", "caches it"),
    ("set_as_global(2)", "Sized", "uses the variable 'size'"),
    ("scale(100).HIGH", "Scale", "another class with that name"),
    ("third_of_its_name()", "Kind", "uses the variable 'label' of the function kind"),
    ("computed_model('Row')", "Row", "is made while the workflow runs"),
    ("shadowing_seat()", "Seat", "another class with that name"),
    ("Page[Annotated[int, 'unnamed']](items=[])", "Page[", "has no name"),
    ("page_of_closure()", "Page[", "uses the variable 'factor'"),
    ("from_another_folder()", "Hidden", "Add 'import hidden'"),
    ("registered_late()", "IPv4Address", "register_type was called for it only after the run began"),
]


@pytest.mark.parametrize(("expression", "name", "reason"), LOST)
def test_a_value_that_would_not_resume_is_refused_when_it_is_saved(folder, expression, name, reason):
    (folder / "expressions.json").write_text(json.dumps([expression]))
    result, _ = command(folder, "run", "native_flow.py", "--input", "{}")
    assert result["status"] == "failed"
    for part in ("'values'", name, reason):
        assert part in json.dumps(result["error"])


@pytest.mark.parametrize("flow", ENGINES[1:])
def test_another_framework_runs_on_with_such_a_value_and_warns(folder, flow):
    (folder / "expressions.json").write_text(json.dumps(["closure(3)", "third_of_its_name()"]))
    result, err = command(folder, "run", flow, "--input", '{"n": 1}', "--answer", "true")
    assert result["status"] == "finished"
    for name in ("Scaled", "Kind"):
        assert f"A new process cannot go on with a stored {name}" in err


def test_a_subclass_that_langgraph_keeps_as_plain_data_is_warned_of(folder):
    (folder / "expressions.json").write_text(json.dumps(["type('Bag', (dict,), {})(a=1)"]))
    _, err = command(folder, "run", "langgraph_flow.py", "--input", '{"n": 1}')
    assert "gets a Bag as plain data" in err
