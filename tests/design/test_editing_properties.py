"""Random edits on files of every style: each does what it says, and undo gives the file back."""

import copy
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from stepscope.design.editing.document import DesignDocument
from stepscope.design.model.design import EdgeSpec, ExecutorSpec, SharedSpec
from stepscope.design.yaml.syntax import parse
from stepscope.values.tree import MISSING

FLOW = """\
# kept: top
stepscope: 1
name: flow   # the name
start: a
executors:
  # kept: executors
  a: {use: "x.py:A", with: {n: 1, m: [1, 2]}}   # first
  no: {use: "x.py:A"}

  007: {use: 'x.py:A', was: old}
edges:
  - {from: a, to: [no, 007]}
  # kept: edges
  - {from: [no, 007], to: a}
  - {from: a, to: a, when: "message > 0"}   # loop
layout: {a: [0, 0], 007: [0, 180]}
# kept: end
"""
BLOCK = """\
---
stepscope: 1
shared:
executors:
    a:
        use: x.py:A
        with: &usual
            n: |
                two
                lines

            m:
            - 1
            - k: v
    # kept: executors
    b:
        with: *usual
        use: &use x.py:A
    c:
        use: *use
        with:
edges:
- when: message
  from: a
  to:
  - b
  - c
# kept: edges
-
  from: b
  to: c
layout:
    a:
    - 1
    - 2
input: >
    folded
    text"""
ODD = """\
  stepscope: 1
  input: |+
    kept

  executors: {
    # kept: executors
    a: &a {use: x.py:A, with: {n: &n [1, k: v], m, k: }},   # first
    b: *a, "c": {use: !!str x.py:A, with: {n: *n,},},
  }
  edges: &edges
    - {from: a,
       to: b}
    - from: [a, b]   # both
      # between
      to:
        c
  layout: {}   # none yet
  shared:   # keys
    x:
      initial: a long
        plain text
...
"""
JSON = json.dumps(parse(FLOW, Path()).plain(), indent=2).replace(" 7", ' "007"')
FILES = {
    "flow": FLOW.encode(),
    "block": BLOCK.encode(),
    "odd": ODD.encode(),
    "json": JSON.encode(),
    "utf-16 crlf": FLOW.replace("\n", "\r\n").encode("utf-16"),
    "mixed line ends": BLOCK.replace("\n", "\r\n", 9).encode("utf-8-sig"),
    "empty": b"stepscope: 1",
}

TEXTS = st.one_of(
    st.sampled_from(
        ["no", "1", "a: b", "# x", "", " x ", "l1\nl2", "l1\n  l2\n", "{{ x }}", "<<", "null", "'\"", "- é"]
    ),
    st.text(max_size=6),
)
IDS = TEXTS.filter(lambda text: text.strip() and text.isprintable() and "/" not in text and text != "$")
SCALARS = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), TEXTS)
KEYS = st.sampled_from(["n", "m", "k"]) | TEXTS
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v, max_size=3), max_leaves=5)
POINTS = st.tuples(st.integers(-500, 500), st.integers(-500, 500))
CONDITIONS = st.sampled_from([None, "message == 'a: b'", "True", "1"])


def without(edge, sources, targets):
    edge.sources = tuple(id for id in edge.sources if id not in sources)
    edge.targets = tuple(id for id in edge.targets if id not in targets)
    return edge.sources and edge.targets


def forget(design, id):
    for spec in design.executors.values():
        spec.was = tuple(each for each in spec.was if each != id)


def add(draw, document, expected, saved):
    id = draw(IDS.filter(lambda id: id not in expected.executors))
    at = draw(POINTS)
    arguments = draw(st.dictionaries(KEYS, VALUES, max_size=2))
    document.add("x.py:A", at, id=id, arguments=arguments)
    forget(expected, id)
    expected.start = id if not expected.executors and expected.start is None else expected.start
    expected.executors[id] = ExecutorSpec("x.py:A", arguments)
    expected.layout[id] = at


def set_whole(draw, document, expected, saved):
    key = draw(IDS)
    spec = draw(st.none() | st.builds(SharedSpec, VALUES, st.sampled_from([None, "add"]), st.booleans()))
    match draw(st.sampled_from(["input", "name", "shared"])):
        case "input":
            expected.input = draw(VALUES)
            document.set_input(expected.input)
        case "name":
            expected.name = draw(st.none() | IDS)
            document.set_name(expected.name)
        case _:
            document.set_shared(key, spec)
            expected.shared = {name: each for name, each in (expected.shared | {key: spec}).items() if each}


def some(draw, expected):
    return draw(st.lists(st.sampled_from(list(expected.executors)), min_size=1, max_size=3, unique=True))


def remove(draw, document, expected, saved):
    ids = some(draw, expected)
    document.remove(ids)
    expected.edges = [edge for edge in expected.edges if without(edge, ids, ids)]
    expected.start = None if expected.start in ids else expected.start
    for id in ids:
        del expected.executors[id]
        expected.layout.pop(id, None)


def rename(draw, document, expected, saved):
    old = some(draw, expected)[0]
    new = draw(IDS.filter(lambda id: id not in expected.executors))
    document.rename(old, new)
    name = lambda id: new if id == old else id  # noqa: E731
    forget(expected, new)
    expected.executors[old].was += (old,) * (old in saved)
    expected.executors = {name(id): spec for id, spec in expected.executors.items()}
    expected.layout = {name(id): at for id, at in expected.layout.items()}
    expected.start = name(expected.start)
    for edge in expected.edges:
        edge.sources = tuple(map(name, edge.sources))
        edge.targets = tuple(map(name, edge.targets))


def configure(draw, document, expected, saved):
    id = some(draw, expected)[0]
    spec = expected.executors[id]
    match draw(st.sampled_from(["with", "with", "argument", "argument", "retry", "start"])):
        case "argument":
            name = draw(KEYS | st.sampled_from([*spec.arguments, "other"]))
            value = draw(VALUES | st.just(MISSING))
            spec.arguments = {
                key: each for key, each in (spec.arguments | {name: value}).items() if each is not MISSING
            }
            document.set_argument(id, name, value)
        case "with":
            kept = {key: value for key, value in spec.arguments.items() if draw(st.booleans())}
            spec.arguments = kept | draw(st.dictionaries(KEYS, VALUES, max_size=2))
            document.set_arguments(id, spec.arguments)
        case "retry":
            spec.retry = draw(st.sampled_from([None, {}, {"attempts": 2}]))
            document.set_retry(id, spec.retry)
        case _:
            expected.start = id
            document.set_start(id)


def move(draw, document, expected, saved):
    positions = {id: draw(POINTS) for id in some(draw, expected)}
    whole = draw(st.booleans())
    (document.set_layout if whole else document.move)(positions)
    expected.layout = positions if whole else expected.layout | positions


def connect(draw, document, expected, saved):
    source = some(draw, expected)[0]
    target = some(draw, expected)[0]
    when = draw(CONDITIONS)
    if all(connection[:3] != (source, target, when) for connection in document.connections):
        document.connect(source, target, when)
        expected.edges.append(EdgeSpec((source,), (target,), when))


def paste(draw, document, expected, saved):
    ids = sorted(some(draw, expected), key=list(expected.executors).index)
    names = dict(zip(ids, document.paste(document.copy(ids), (10, 20)), strict=True))
    for old, new in names.items():
        assert new not in expected.executors
        expected.executors[new] = copy.deepcopy(expected.executors[old])
        expected.executors[new].was = ()
        if old in expected.layout:
            expected.layout[new] = (expected.layout[old][0] + 10, expected.layout[old][1] + 20)
    others = expected.executors.keys() - names.keys()
    for edge in copy.deepcopy(expected.edges):
        if without(edge, others, others):
            edge.sources = tuple(map(names.get, edge.sources))
            edge.targets = tuple(map(names.get, edge.targets))
            expected.edges.append(edge)


def change_connection(draw, document, expected, saved):
    connection = draw(st.sampled_from(document.connections))
    when = draw(CONDITIONS)
    edge = expected.edges[connection.edge]
    action = draw(st.sampled_from(["condition", "disconnect", "reorder"]))
    if action == "reorder":
        document.move_edge(connection.edge, 0)
        expected.edges.insert(0, expected.edges.pop(connection.edge))
    elif action == "disconnect" or edge.joins:
        document.disconnect(connection)
        if not without(edge, [connection.source] * edge.joins, [connection.target] * (not edge.joins)):
            del expected.edges[connection.edge]
    else:
        document.set_condition(connection, when)
        if len(edge.targets) == 1:
            edge.when = when
        elif when != edge.when:
            without(edge, (), [connection.target])
            expected.edges.insert(connection.edge + 1, EdgeSpec((connection.source,), (connection.target,), when))


@pytest.mark.parametrize("style", FILES)
@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(data=st.data())
def test_edits_mean_what_they_say_and_undo_gives_back_the_file(style, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "design.yaml")
        path.write_bytes(FILES[style])
        document = DesignDocument.open(path)
        saved = set(document.design.executors)
        texts = [document.text]
        kept = [line for line in document.text.split("\n") if "# kept" in line]
        for _ in range(data.draw(st.integers(2, 8))):
            expected = copy.deepcopy(document.design, {id(document.design.input): document.design.input})
            possible = [add, set_whole] + [remove, rename, configure, configure, move, connect, paste] * bool(
                expected.executors
            )
            data.draw(st.sampled_from(possible + [change_connection] * 2 * bool(expected.edges)))(
                data.draw, document, expected, saved
            )
            assert document.design == expected
            assert list(document.design.executors) == list(expected.executors)
            assert all(line in document.text.split("\n") for line in kept)
            texts += [document.text] * (document.text != texts[-1])
        document.save()
        assert DesignDocument.open(path).design == document.design
        for earlier in reversed(texts[:-1]):
            document.undo()
            assert document.text == earlier
        document.save()
        assert (document.undo_label, path.read_bytes()) == (None, FILES[style])
        for later in texts[1:]:
            document.redo()
            assert document.text == later
