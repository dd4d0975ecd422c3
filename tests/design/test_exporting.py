import json
import re
import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.design.export.mermaid import to_mermaid
from stepscope.design.export.python import to_python
from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.graph.program import Program

AWKWARD = 'x"""\'\\ \n\u2028); raise SystemExit("injected") # <b>&'
ID = 'class"] --> <b>|%%'


def everything(url):
    return {
        "stepscope": 1,
        "name": "all \"of 'it",
        "start": "1",
        "input": AWKWARD,
        "shared": {"sum": {"initial": 1, "reducer": "add"}, "scratch": {"checkpointed": False}},
        "executors": {
            "1": {"use": "request", "with": {"fields": [{"name": "n", "type": "integer", "title": AWKWARD}]}},
            "class": {"use": "set_state", "with": {"merge": {"sum": "message.n"}}, "was": "old"},
            "ss": {"use": "switch"},
            ID: {"use": "template", "with": {"text": AWKWARD + "{{ shared.sum }}"}},
            "build": {"use": "delay", "with": {"seconds": 0}, "timeout": 9},
            "a b": {"use": "http", "with": {"url": url, "method": "POST", "body": "message"}, "retry": {"attempts": 2}},
            "a-b": {"use": "workflow", "with": {"file": "sub/inner.yaml"}},
            "all": {"use": "fan_in"},
            "pick": {"use": "expression", "with": {"value": "[message[0], message[1].body.body]"}},
            "unasked": {"use": "model", "with": {"model": "any", "base_url": url, "system": AWKWARD}},
            "end": {"use": "output"},
        },
        "edges": [
            {"from": "1", "to": "class", "when": "message.n != '\"|'"},
            {"from": "class", "to": "ss"},
            {"from": "ss", "to": "end", "when": "message.n < 0"},
            {"from": "ss", "to": "unasked", "when": "message.n > 9"},  # the model's own tests call its export
            {"from": "ss", "to": ID},
            {"from": ID, "to": ["build", "a-b"]},
            {"from": "build", "to": "a b"},
            {"from": "a-b", "to": "all"},
            {"from": "a b", "to": "all"},
            {"from": "all", "to": "pick"},
            {"from": ["pick", "build"], "to": "end"},
        ],
    }


@pytest.fixture
def design(write, server):
    write(
        "sub/measure.py",
        """
        import stepscope as ss

        class Measure(ss.Executor):
            def __init__(self, unit: str):
                super().__init__("other")
                self.unit = unit

            @ss.handler
            async def measure(self, text: str, ctx: ss.Context):
                ctx.output(f"{len(text)} {self.unit}")
        """,
    )
    write("sub/inner.yaml", "stepscope: 1\nstart: m\nexecutors: {m: {use: 'measure.py:Measure', with: {unit: 007}}}")
    return write("all.yaml", json.dumps(everything(server.url)))


def run_in_a_process(target):
    command = [sys.executable, "-m", "stepscope_gui", "run", target, "--answer", '{"n": 4}', "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return result["step"], result["outputs"]


def test_exported_python_runs_to_the_same_result(design, write, tmp_path):
    assert {each["use"] for each in everything("")["executors"].values()} == set(BUILTINS)
    exported = write("out/exported.py", "")
    exported.write_text(to_python(design, exported.parent), encoding="utf-8")
    text = AWKWARD + "5"
    steps, outputs = run_in_a_process(design)
    assert outputs == [[[f"{len(text)} 007", json.dumps(text, ensure_ascii=False)], text]]
    assert run_in_a_process(exported) == (steps, outputs)


def test_a_design_with_problems_is_not_exported(design, tmp_path):
    with pytest.raises(ss.StepscopeError, match="no start"):
        to_python(design, tmp_path, "stepscope: 1")


def test_mermaid_keeps_text_inside_labels(design):
    topology = Program(ss.load_design(design)).topology
    text = to_mermaid(topology)
    labels = [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), each) for each in re.findall(r'"([^"]*)"', text)]
    assert {ID, "message.n != '\"|'", "otherwise", "m"} <= set(labels)
    shapes = (
        r'flowchart TD|end|subgraph n\d+ \[""\]|n\d+\[(""|/""/)\]|(n\d+|begin\(\(""\)\)) (-->|==>|-\.->)(\|""\|)? n\d+'
    )
    lines = [re.sub(r'"([\w .,=]|#\d+;)*"', '""', line).strip() for line in text.splitlines()]
    assert [line for line in lines if not re.fullmatch(shapes, line)] == []
    assert sum(">" in line for line in lines) == len(topology.edges) + 1
