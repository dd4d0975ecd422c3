"""What a stored run holds of the built-ins. If any of it drifts, users' runs report changed code when they resume."""

import pytest

import stepscope as ss
from stepscope.design.builtins.http import HttpError, NoReply
from stepscope.design.model.design import DesignError, Problem
from stepscope.graph.code import PYTHON
from stepscope.graph.program import Program
from stepscope.values.type_names import TypeNames

DESIGN = """
    stepscope: 1
    start: expression
    executors:
      expression: {use: expression, with: {value: message}}
      template: {use: template, with: {text: "{{ message }}"}}
      set_state: {use: set_state, with: {set: {last: message}}}
      delay: {use: delay, with: {seconds: 0}}
      model: {use: model, with: {model: m, base_url: "http://127.0.0.1:9/v1"}}
      http: {use: http, with: {url: "http://127.0.0.1:9/"}}
      fan_in: {use: fan_in}
      request: {use: request, with: {fields: [{name: count, type: integer}]}}
      switch: {use: switch}
      output: {use: output}
    edges:
      - {from: expression, to: template}
      - {from: template, to: set_state}
      - {from: set_state, to: delay}
      - {from: delay, to: [model, http]}
      - {from: [model, http], to: fan_in}
      - {from: fan_in, to: request}
      - {from: request, to: switch}
      - {from: switch, to: output, when: "message.count > 0"}
"""

# As release 0.1.0 stores them.
TYPES = {
    "expression": ("Expression", "Any", "Any"),
    "template": ("Template", "Any", "str"),
    "set_state": ("SetState", "Any", "Any"),
    "delay": ("Delay", "Any", "Any"),
    "model": ("Model", "Any", "str"),
    "http": ("Http", "Any", "dict[str, Any]"),
    "fan_in": ("FanIn", "list[Any]", "list[Any]"),
    "request": ("RequestPort", "Any", "Form"),
    "switch": ("Switch", "Any", "Any"),
    "output": ("Output", "Any", "nothing"),
}
FORM = {
    "$ref": "#/$defs/Form",
    "$defs": {
        "Form": {
            "properties": {"count": {"title": "Count", "type": "integer"}},
            "required": ["count"],
            "title": "Form",
            "type": "object",
        }
    },
}
FINGERPRINTS = {
    "expression": {"__init__": "4dbb090f2749", "evaluate": "70aacaf0f558"},
    "template": {"__init__": "cf0c8844efe2", "fill": "e4d115ffdeff"},
    "set_state": {"__init__": "d9027979bb75", "write": "f7c178d058af"},
    "delay": {"__init__": "c50c8a67baab", "wait": "ea7bc24b0d88"},
    "model": {"__init__": "9ed0639503cc", "ask": "cc165e032afd"},
    "http": {
        "__init__": "d42d6e4d31e5",
        "call": "00cf41628184",
        "_send_keyed": "191d8810daf3",
        "_send": "fe3828e8b394",
        "_prepare": "cfd2b9e609dd",
    },
    "fan_in": {"gather": "537d4da9ea03"},
    "switch": {"choose": "537d4da9ea03"},
    "output": {"__init__": "4dbb090f2749", "output": "97105988bf20"},
}
CONDITION_FINGERPRINT = "1efbe6c4227e"


@pytest.fixture
def topology(write):
    return Program(ss.load_design(write("all.yaml", DESIGN))).topology


def test_the_built_ins_have_the_released_names_and_types(topology):
    assert {node.path: (node.type, node.accepts, node.sends) for node in topology.nodes} == TYPES
    assert topology.node("request").schema == FORM


def test_the_built_ins_have_the_released_methods(topology):
    methods = {node.path: set(node.code) for node in topology.nodes if node.code}
    assert methods == {path: set(code) for path, code in FINGERPRINTS.items()}


@pytest.mark.skipif(PYTHON != "cpython-311", reason="Fingerprints can be compared only within one version of Python.")
def test_the_built_ins_have_the_released_fingerprints(topology):
    assert {node.path: node.code for node in topology.nodes if node.code} == FINGERPRINTS
    assert [edge.code for edge in topology.edges if edge.code] == [CONDITION_FINGERPRINT]


@pytest.mark.parametrize(
    ("stored", "cls"),
    [
        ("stepscope.blueprint.builtins.http:HttpError", HttpError),
        ("stepscope.blueprint.builtins.http:NoReply", NoReply),
        ("stepscope.blueprint.model:DesignError", DesignError),
        ("stepscope.blueprint.model:Problem", Problem),
    ],
)
def test_a_class_is_found_by_the_name_that_the_release_stored(stored, cls):
    assert TypeNames().find(stored) is cls
