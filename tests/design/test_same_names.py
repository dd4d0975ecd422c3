"""A design's drawing, which needs no code, calls everything what its runs call it."""

from itertools import pairwise

import stepscope as ss
from stepscope.debug.control.matching import workflow_title
from stepscope.design.checking.resolving import resolve
from stepscope.design.model.builtin_entries import BUILTINS
from stepscope.design.topology import topology_of
from stepscope.design.yaml.reading import read_file
from stepscope.graph.program import Program

DESIGN = """
stepscope: 1
start: form
executors:
  form: {use: request, with: {fields: [{name: ok, type: boolean}]}}
  choice: {use: request, with: {answer: {choices: [x, y]}}}
  day: {use: request, with: {answer: {type: date}}}
  text: {use: template, with: {text: hi}}
  value: {use: expression, with: {value: "1"}}
  own: {use: "own.py:double"}
  wait: {use: delay, with: {seconds: 0}}
  write: {use: set_state, with: {set: {seen: message}}}
  ask: {use: model, with: {model: small}}
  get: {use: http, with: {url: "https://example.com"}}
  route: {use: switch}
  inner: {use: workflow, with: {file: inner.yaml}}
  join: {use: fan_in}
  done: {use: output}
edges:
"""
OWN = """
import stepscope as ss

@ss.executor
async def double(number: int, ctx: ss.Context[int]):
    "Doubles it."
    ctx.send(number * 2)
"""
INNER = "stepscope: 1\nstart: done\nexecutors:\n  done: {use: output}\n"
PATH = [
    "form",
    "choice",
    "day",
    "text",
    "value",
    "own",
    "wait",
    "write",
    "ask",
    "get",
    "route",
    "inner",
    "join",
    "done",
]


def shown(topology):
    fields = ("kind", "type", "accepts", "sends", "doc", "role", "model", "start")
    nodes = {node.path: [getattr(node, field) for field in fields] for node in topology.nodes}
    return topology.name, nodes, {(edge.source, edge.target, edge.kind, edge.label) for edge in topology.edges}


def test_every_kind_of_executor_is_called_the_same_in_design_and_debug(tmp_path):
    links = [*pairwise(PATH), ("get", "join")]
    conditions = {"route": ', when: "message != 0"'}
    edges = "".join(f"  - {{from: {a}, to: {b}{conditions.get(a, '')}}}\n" for a, b in links)
    for name, text in (("all.yaml", DESIGN + edges), ("own.py", OWN), ("inner.yaml", INNER)):
        (tmp_path / name).write_text(text)
    resolved = resolve(read_file(tmp_path / "all.yaml"))
    loaded = Program(ss.load_design(tmp_path / "all.yaml")).topology
    assert {spec.use for spec in resolved.design.executors.values()} >= BUILTINS.keys()
    assert shown(topology_of(resolved)) == shown(loaded)
    assert (loaded.node("form").sends, workflow_title(loaded, "/home/ann/all.yaml")) == ("Form", "all")


def test_a_workflow_without_a_name_is_called_by_its_file():
    @ss.executor
    async def first(message, ctx):
        ctx.output(message)

    topology = Program(ss.WorkflowBuilder(first).build()).topology
    assert (topology.name, workflow_title(topology, "/home/ann/flow.py")) == ("first", "flow.py")
