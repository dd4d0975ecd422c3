import re
import shutil
from pathlib import Path

import msgspec
import pytest

import stepscope as ss
from stepscope.history.manager import record_store_of
from stepscope.history.marks import read_marks
from stepscope.history.records import Body
from stepscope.history.store import FORMAT_VERSION
from stepscope.values.pandas_types import PANDAS_FORMS
from stepscope.values.standard_types import FORMS_BY_TAG
from tests.history import errand
from tests.history.helpers import manager_at
from tests.public.surface import stored_formats
from tests.support import drain

MANUAL = Path(__file__).parents[2] / "docs" / "formats.md"


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def sample(request, location):
    """A manager on a copy of a store that was written when its format was new."""
    shutil.copytree(
        Path(__file__).with_name("samples") / f"format-{request.param}", location.parent, dirs_exist_ok=True
    )
    return manager_at(location)


async def test_a_store_of_each_format_is_read(sample):
    restored, fork, failed = await sample.runs()
    assert [(run.status, run.step) for run in (restored, fork, failed)] == [
        ("waiting", 3),
        ("waiting", 3),
        ("failed", 1),
    ]
    assert [each.step for each in await sample.list(fork.id)] == [0, 1, 2, 3]
    assert (await sample.load(f"{restored.id}-4")).outputs == [["label", 3]]
    waiting = await sample.load(fork.head)
    assert waiting.state["pack"] == {"oddments": errand.ODDMENTS}
    assert waiting.shared == {"log": ["labelled"]}
    assert list(waiting.joins.values()) == [{"label": ["label"]}]
    assert [(each.port, each.data) for each in await sample.requests()] == [("ask", errand.PARCEL)]
    assert [mark.text for mark in read_marks(record_store_of(sample), restored.id).values()] == ["Packed"]


async def test_the_runs_in_a_store_of_each_format_resume(sample):
    outcomes = []
    for stored in await sample.runs():
        run = await ss.resume(errand.build(), stored.id, checkpoints=sample)
        await drain(run, [7])
        outcomes.append((run.outputs, (await sample.load(run.head)).shared["log"]))
    assert outcomes == [
        ([["label", 7]], ["labelled"]),
        ([["label", 5]], ["labelled"]),
        ([["label", 7]], ["labelled while the scales were broken"]),
    ]


async def test_the_calls_in_a_store_of_each_format_are_not_made_again(sample):
    before = len(errand.PRINTED)
    run = await ss.rehydrate(errand.build(), f"{(await sample.runs())[0].id}-1", checkpoints=sample)
    await drain(run, [7])
    assert (run.outputs, len(errand.PRINTED)) == ([["label", 7]], before)


def test_the_manual_names_every_kind_of_record_with_its_fields_and_every_tag():
    manual = MANUAL.read_text(encoding="utf-8")
    for body in Body.__subclasses__():
        (row,) = re.findall(rf"^\| `{body.kind}` \|.*", manual.partition("## Records")[2].partition("\n## ")[0], re.M)
        assert [field.name for field in msgspec.structs.fields(body) if f"`{field.name}`" not in row] == []
    nested = {name for line in stored_formats() for name in re.findall(r"\.([a-z_]+)", line.partition(" = ")[0])}
    assert [name for name in nested if f"`{name}`" not in manual] == []
    assert [tag for tag in FORMS_BY_TAG | PANDAS_FORMS if f"`{tag}`" not in manual] == []
