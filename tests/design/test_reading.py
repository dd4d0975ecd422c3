import json
import subprocess
import sys
from importlib import resources

import jsonschema
import pytest

import stepscope as ss
from stepscope.design.editing.document import DesignDocument
from stepscope.design.loading import load_design
from stepscope.design.model.design import DesignError
from stepscope.design.model.schema import editor_schema
from stepscope.design.yaml.syntax import parse
from tests.design.checking import check_design

CLEAN = """\
stepscope: 1
name: größe
start: no
executors:
  no: {use: expression, with: {value: message + 1}}
  1:
    use: template
    with:
      text: |
        😀 {{ message }}
  007: {use: output}
edges:
  - {from: no, to: 1}
  - {from: 1, to: 007}
"""
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "markers": f"%YAML 1.1\n---\n{CLEAN}...\n---\n".encode(),
    "tabs between": CLEAN.replace("start: no", "start:\tno\t# first\n\t").encode(),
    "escapes": CLEAN.replace("|\n        😀 {{ message }}", json.dumps("😀 {{ message }}\n")).encode(),
}


@pytest.mark.parametrize("manner", SAVED)
def test_files_as_people_save_them_give_the_same_design(manner, write, tmp_path):
    clean = DesignDocument.open(write("clean.yaml", CLEAN)).design
    path = tmp_path / "流程 é.yaml"
    path.write_bytes(SAVED[manner])
    assert (DesignDocument.open(path).design, check_design(path)) == (clean, [])
    assert list(clean.executors) == ["no", "1", "007"]


MISTAKES = [
    ("executors:", "executers:", 4, "Did you mean executors?"),
    ("use: template", "use: templat", 7, "Did you mean template?"),
    ("use: template", "use: players.py:A", 7, "There is no file players.py"),
    ("      text:", "      txet:", 9, "Did you mean text?"),
    ("  007: {use", "  no: {use", 11, "also on line 5"),
    ("  1:\n", "\t1:\n", 6, "tab"),
    ("start: no", "start: noo", 3, "Did you mean no?"),
    ("start: no", "start: NO", 3, "Did you mean no?"),
    ("name: ", "name:\xa0", 2, "no-break space"),
    ("message + 1", "message\xa0+ 1", 5, "no-break space"),
    ("stepscope: 1", "```yaml\nstepscope: 1", 1, "Remove the ```"),
    ("start: no", "", 1, "There is no start"),
    ("stepscope: 1", "stepscope: 2", 1, "upgrade"),
    ("stepscope: 1", "", 2, "Add the line 'stepscope: 1'"),
    ("to: 007", "to: 07", 14, "Did you mean 007?"),
    ("  - {from: 1, to: 007}\n", "", 11, "007 is unreachable"),
    ("to: 1}", "to: 1, when: message = 1}", 13, "write =="),
    ("to: 1}", "to: 1, when: shared.x}", 13, "only message"),
    ("to: 1}", "to: [1, 1]}", 13, "twice"),
    ("from: no, to: 1}", "from: [no], to: 1, when: message}", 13, "can have no condition"),
    ("{from: 1, to: 007}", "{from: [1], to: [007, no]}", 14, "not in both"),
    ("to: 007}", "to: [007]}\n  - {from: 007, to: no}", 15, "007 sends nothing"),
    ("message + 1", "mesage + 1", 5, "Did you mean message?"),
    ("message + 1", "shared.tries", 5, "which nothing sets"),
    ("{{ message }}", "{{ message", 9, "not closed"),
    ("|\n        😀 {{ message }}", "{{ message }}", 9, "in quotes"),
    (", with: {value: message + 1}", "", 5, "needs 'value'"),
    ("{use: output}", "{use:output}", 11, "space after each colon"),
    ("{use: output}", "{use: output, timeout: 0}", 11, "more than 0"),
    ("{use: output}", "{use: output, timeout: '3'}", 11, "Remove the quotes"),
    ("{use: output}", "{use: output, was: no}", 11, "that id is taken"),
    ("{use: output}", "{use: output", 11, "Close the bracket"),
    ("{use: output}", "{use: set_state, with: {merge: {a: message}}}", 11, "give it a reducer"),
    ("{use: output}", "{use: request, with: {answer: {minimum: 1}}}", 11, "needs the type integer"),
    ("{use: output}", "{use: request, retry: {}}", 11, "takes no retry"),
    ("{use: output}", "{use: http, with: {url: 'http://{{ message }}/'}}", 11, "must begin with http"),
    ("{use: output}", "{<<: {use: output}}", 11, "merge keys"),
    ("größe", "!!python/object/apply:os.getcwd []", 2, "no tags"),
    ("größe", '"open', 2, "Close the quote"),
    ("größe", "a: b", 2, "in quotes"),
    ("größe", "a\x07", 2, "U+0007"),
    ("größe", "&a [*a]", 2, "no finished anchor"),
    ("größe", "[" * 40, 2, "at most 30 levels"),
    ("edges:", "---\nedges:", 13, "one document"),
    ("edges:", "<<<<<<< HEAD\nedges:", 12, "merge conflict"),
]


@pytest.mark.parametrize(("old", "new", "line", "words"), MISTAKES, ids=[each[3] for each in MISTAKES])
def test_a_mistake_is_named_with_its_line(old, new, line, words, write):
    path = write("design.yaml", "")
    path.write_text(CLEAN.replace(old, new), encoding="utf-8")
    found = [str(each) for each in check_design(path)]
    assert any(each.startswith(f"{path}:{line}: ") and words in each for each in found), found
    with pytest.raises(DesignError) as refusal:
        ss.load_design(path)
    assert (refusal.value.file, str(refusal.value)) == (path, "\n".join(found))
    assert [str(each) for each in DesignDocument.open(path).problems] == found


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
DEEP = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"- 1", "not a design"),
        (b"#" * (2**20 + 1), "at most 1 MB"),
        (LAUGHS.encode(), "aliases expanded"),
        (DEEP.encode(), "30 levels"),
        (CLEAN.encode("cp1252", "replace"), ":2: This line is not UTF-8"),
    ],
    ids=["empty", "list", "size", "aliases", "deep aliases", "code page"],
)
def test_unusable_files_are_refused(data, words, tmp_path):
    (tmp_path / "d.yaml").write_bytes(data)
    [problem] = check_design(tmp_path / "d.yaml")
    assert words in str(problem)


def including(*files):
    executors = {f"n{index}": {"use": "workflow", "with": {"file": file}} for index, file in enumerate(files)}
    edges = [{"from": "n0", "to": id} for id in list(executors)[1:]]
    return json.dumps({"stepscope": 1, "start": "n0", "executors": executors, "edges": edges})


def test_designs_that_include_each_other_are_refused(write):
    first = write("a.yaml", including("sub/b.yaml"))
    second = write("sub/b.yaml", including("../a.yaml"))
    [problem] = check_design(first)
    assert (problem.file, problem.executor) == (second, "n0")
    assert "a.yaml → b.yaml → a.yaml" in problem.message
    watched = set()
    with pytest.raises(ss.StepscopeError, match="cannot include each other"):
        load_design(first, watched)
    assert watched == {str(first), str(second)}


@pytest.mark.parametrize(("depth", "width", "words"), [(12, 1, "at most 10 deep"), (8, 9, "at most 5,000 executors")])
def test_sub_workflows_have_limits(depth, width, words, write):
    write(f"{depth}.yaml", CLEAN)
    paths = [write(f"{level}.yaml", including(*[f"{level + 1}.yaml"] * width)) for level in range(depth)]
    assert any(words in each.message for each in check_design(paths[0]))


SCHEMA = json.loads((resources.files("stepscope_resources") / "design.schema.json").read_text())


def test_the_shipped_schema_is_current():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert editor_schema() == SCHEMA


@pytest.mark.parametrize(
    "executor",
    [
        "{use: output}",
        "{use: output, with: }",
        "{use: output, with: {value: 3}, was: [x], retry: {attempts: 2}, timeout: 0.5}",
        "{use: output, with: {value: [3]}}",
        "{use: output, with: {valu: 3}}",
        "{use: outpt}",
        "{use: output, retry: {attempts: 0}}",
        "{use: output, other: 1}",
        "{use: delay}",
        "{use: delay, with: {seconds: -1}}",
        "{use: delay, with: {seconds: 1}}",
        "{use: request, with: {fields: [{name: a, type: date}]}}",
        "{use: request, with: {fields: [{type: date}]}}",
        "{use: request, with: {answer: {type: colour}}}",
        "output",
    ],
)
def test_the_schema_agrees_with_the_reader(executor, write):
    path = write("d.yaml", CLEAN.replace("{use: output}", executor))
    data = parse(path.read_text(encoding="utf-8"), path).plain()
    assert jsonschema.Draft7Validator(SCHEMA).is_valid(data) == (check_design(path) == [])


def test_importing_stepscope_leaves_yaml_and_http_alone():
    script = "import sys, stepscope; print([m for m in ('ruamel.yaml', 'httpx') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("filling", [["text" * 20_000], [0] * 1000], ids=["text", "values"])
def test_a_large_design_cannot_be_included_very_many_times(write, filling):
    write("child.yaml", f"stepscope: 1\nstart: a\ninput: {filling}\nexecutors: {{a: {{use: output}}}}\n")
    uses = "".join(f"  n{number}: {{use: workflow, with: {{file: child.yaml}}}}\n" for number in range(300))
    problems = check_design(write("parent.yaml", f"stepscope: 1\nstart: n0\nexecutors:\n{uses}"))
    assert any("at most 250,000 keys and values, and 20 MB of text" in each.message for each in problems)
