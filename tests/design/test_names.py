"""Names in any script are accepted and kept, and a refused character is named."""

import html
import json
import re
import runpy

import pytest

import stepscope as ss
from stepscope.design.editing.document import DesignDocument
from stepscope.design.export.mermaid import to_mermaid
from stepscope.design.export.python import to_python
from stepscope.graph.program import Program
from tests.support import drain

NAMES = {
    "joined emoji": "Lab \U0001f468\u200d\U0001f52c",
    "no-break space": "Order\xa0review",
    "Persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",
    "Sinhala": "\u0dc1\u0dca\u200d\u0dbb\u0dd3",
    "Thai": "\u0e07\u0e32\u0e19\u200b\u0e43\u0e2b\u0e21\u0e48",
    "right-to-left mark": "\u05e9\u05dc\u05d1\u200f 1",
    "variation selector": "\u2764\ufe0f\u200d\U0001f525",
    "flag of Wales": "\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
    "ideographic space": "\u6ce8\u6587\u3000\u78ba\u8a8d",
    "soft hyphen and accent": "Cafe\u0301\xadbar",
    "emoji of Unicode 16": "\U0001fae9",
}


def design_named(name, id):
    executors = {id: {"use": "set_state", "with": {"set": {id: "message"}}}, "end": {"use": "output"}}
    design = {"stepscope": 1, "name": name, "start": id, "executors": executors, "edges": [{"from": id, "to": "end"}]}
    return json.dumps(design, ensure_ascii=False, indent=2)


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
async def test_a_name_survives_editing_running_and_exporting(write, tmp_path, name):
    file = write("flow.yaml", design_named(name, "first"))
    document = DesignDocument.open(file)
    document.rename("first", name)
    document.save()
    assert DesignDocument.open(file).problems == []

    exported = write("exported.py", to_python(file, tmp_path))
    manager = ss.CheckpointManager.sqlite(tmp_path / "runs.db")
    for workflow in (ss.load_design(file), runpy.run_path(str(exported))["build"]()):
        run = await ss.start(workflow, 7, checkpoints=manager)
        await drain(run)
        assert (run.outputs, (await manager.runs())[-1].workflow) == ([7], name)
        topology = Program(workflow).topology
        assert topology.start == name
    label = re.search(r'n0\["(.*)"\]', to_mermaid(topology))[1]
    assert html.unescape(label.replace("#", "&#")).split() == name.split()


def test_a_design_without_a_name_has_that_of_its_file(write):
    name = NAMES["joined emoji"]
    file = write(f"{name}.yaml", "stepscope: 1\nstart: a\nexecutors: {a: {use: output}}\n")
    assert Program(ss.load_design(file)).topology.name == name


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a\nb", "U+000A (LINE FEED)"),
        ("a\x07", "U+0007 (a control character)"),
        ("a\u2028b", "U+2028 (LINE SEPARATOR)"),
        ("a\u202eb", "U+202E (RIGHT-TO-LEFT OVERRIDE)"),
    ],
)
def test_a_refused_character_is_named(write, name, words):
    escaped = json.dumps(name)[1:-1]
    for attempt in (
        lambda: ss.RequestPort(name),
        lambda: ss.WorkflowBuilder(ss.RequestPort("a"), name=name),
        lambda: ss.load_design(write("a.yaml", design_named("NAME", "a").replace("NAME", escaped))),
        lambda: ss.load_design(write("b.yaml", design_named("a", "NAME").replace("NAME", escaped))),
    ):
        with pytest.raises(ss.StepscopeError, match=re.escape(words)):
            attempt()


def test_an_id_cannot_be_invisible():
    with pytest.raises(ss.StepscopeError, match=re.escape("only blank characters, such as U+200D (ZERO WIDTH JOINER)")):
        ss.RequestPort("\u200d\u3000")


async def test_a_form_takes_fields_and_choices_with_such_names(write):
    fields = [{"name": name, "title": name, "choices": [name]} for name in NAMES.values()]
    value = f'message["{NAMES["Persian"]}"]'
    executors = {
        "ask": {"use": "request", "with": {"fields": fields}},
        "end": {"use": "output", "with": {"value": value}},
    }
    design = {"stepscope": 1, "start": "ask", "executors": executors, "edges": [{"from": "ask", "to": "end"}]}
    workflow = ss.load_design(write("form.yaml", json.dumps(design, ensure_ascii=False)))
    run = await ss.start(workflow, "?", checkpoints=ss.CheckpointManager.in_memory())
    await drain(run, [{name: name for name in NAMES.values()}])
    assert run.outputs == [NAMES["Persian"]]
