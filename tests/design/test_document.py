import difflib
import os
import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.design.editing.document import DesignDocument
from stepscope.design.editing.storage import ChangedOnDisk, unsaved_designs
from stepscope.design.model.design import SharedSpec
from stepscope.values.tree import MISSING
from tests.support import drain

TEXT = """\
# A heading.
stepscope: 1
start: a
executors:
  a: {use: delay,   with: {seconds: 1.50}}   # slow
  # The end.
  b:
    use: output
    with:
      value: message   # as it is
edges:
  - {from: a, to: b}  # the only one
layout: {a: [0, 0], b: [0, 180]}
"""


@pytest.fixture
def document(write):
    return DesignDocument.open(write("design.yaml", TEXT))


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        (
            lambda d: d.move({"b": (7.4, 180)}),
            ["-layout: {a: [0, 0], b: [0, 180]}", "+layout: {a: [0, 0], b: [7, 180]}"],
        ),
        (lambda d: d.set_name("no"), ['+name: "no"']),
        (lambda d: d.set_timeout("b", 2), ["+    timeout: 2"]),
        (lambda d: d.set_arguments("a", {"seconds": 1.5}), []),
        (lambda d: d.connect("a", "a", "message > 1"), ['+  - {from: a, to: a, when: "message > 1"}']),
        (lambda d: d.disconnect(d.connections[0]), ["-edges:", "-  - {from: a, to: b}  # the only one", "+edges: []"]),
        (
            lambda d: d.set_arguments("a", {"seconds": 2}),
            [
                "-  a: {use: delay,   with: {seconds: 1.50}}   # slow",
                "+  a: {use: delay,   with: {seconds: 2}}   # slow",
            ],
        ),
        (
            lambda d: d.set_arguments("b", {"value": "step"}),
            ["-      value: message   # as it is", "+      value: step   # as it is"],
        ),
        (
            lambda d: d.add("template", arguments={"text": "Dear\nreader"}),
            ["+  template:", "+    use: template", "+    with:", "+      text: |-", "+        Dear", "+        reader"],
        ),
    ],
)
def test_an_edit_changes_only_its_lines(edit, lines, document):
    edit(document)
    document.save()
    difference = difflib.unified_diff(TEXT.splitlines(), document.path.read_text().splitlines(), n=0)
    assert [line for line in list(difference)[2:] if line[0] != "@"] == lines
    assert (document.undo_label is None) == (not lines)


async def test_the_guessing_game_can_be_drawn_from_nothing(tmp_path):
    document = DesignDocument.new(tmp_path / "game.yaml")
    assert [each.message for each in document.problems] == ["There is no start. Add an executor."]
    ask = document.add("request", (0, 0), arguments={"answer": {"type": "integer"}})
    count, judge, hint, end = (document.add(use) for use in ("set_state", "switch", "template", "output"))
    assert {each.executor for each in document.problems} == {count, judge, hint, end}
    assert [node.path for node in document.topology.nodes] == [ask, count, judge, hint, end]
    document.set_input("Guess!")
    document.set_shared("tries", SharedSpec(0))
    document.set_arguments(count, {"set": {"tries": "shared.tries + 1"}})
    document.set_arguments(hint, {"text": "Not {{ message }}."})
    document.set_arguments(end, {"value": "shared.tries"})
    for source, target in ((ask, count), (count, judge), (judge, hint), (hint, ask)):
        document.connect(source, target)
    connection = document.connect(judge, end)
    assert [each.edge for each in document.problems] == [connection.edge]
    document.set_condition(connection, "message == 42")
    document.save()
    async with ss.CheckpointManager.in_memory() as manager:
        run = await ss.start(ss.load_design(document.path), checkpoints=manager)
        await drain(run, [1, 42])
        assert run.outputs == [2]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda d: d.rename("a", "b"), "already an executor"),
        (lambda d: d.rename("a", "x/y"), "cannot be an id"),
        (lambda d: d.connect("a", "b"), "already connected"),
        (lambda d: d.remove(["c"]), "no executor 'c'"),
        (lambda d: d.set_input({1, 2}), "A design holds"),
        (lambda d: d.set_input("x" * 2**20), "at most 1 MB"),
        (lambda d: d.move({"a": (float("nan"), 0)}), "finite"),
        (lambda d: d.paste("some words"), "holds no executors"),
    ],
)
def test_a_refused_edit_changes_nothing(edit, words, document):
    with pytest.raises(ss.StepscopeError, match=words):
        edit(document)
    assert (document.text, document.undo_label) == (TEXT, None)


def test_a_file_with_junk_in_it_opens_and_can_be_mended(write):
    junk = (
        "stepscope: 1\nstart: a\nexecutors: {a: {use: output}, b: 3, x/y: }\nedges: [7, {from: a, to: c}]\nlayout: 5\n"
    )
    document = DesignDocument.open(write("junk.yaml", junk))
    assert [node.path for node in document.topology.nodes] == ["a", "b"]
    with pytest.raises(ss.StepscopeError, match="layout is not a mapping"):
        document.move({"a": (1, 1)})
    document.remove(["b", "x/y"])
    assert {each.line for each in document.problems} == {4, 5}


@pytest.mark.parametrize("text", ["stepscope: 2\n", "a: [\n"])
def test_text_that_cannot_be_read_is_never_edited(text, write):
    document = DesignDocument.open(write("d.yaml", text))
    with pytest.raises(ss.StepscopeError, match=r"d\.yaml:1"):
        document.add("output")
    assert not document.is_editable
    document.set_text(TEXT)
    assert document.problems == []


def test_a_blank_file_becomes_a_design(write):
    document = DesignDocument.open(write("d.yaml", "# mine"))
    document.add("output")
    assert document.text == "# mine\nstepscope: 1\nstart: output\nexecutors:\n  output: {use: output}\n"


def test_a_change_on_disk_is_never_overwritten_silently(document):
    document.set_name("ours")
    os.utime(document.path, (1, 1))
    assert not document.changed_on_disk()
    document.path.write_text(theirs := TEXT + "name: theirs\n")
    assert document.changed_on_disk()
    with pytest.raises(ChangedOnDisk):
        document.save()
    with pytest.raises(ChangedOnDisk, match="already exists"):
        DesignDocument.new(document.path).save()
    assert document.path.read_text() == theirs
    document.reload()
    assert (document.design.name, document.is_modified) == ("theirs", False)
    document.undo()
    document.save()
    assert DesignDocument.open(document.path).design.name == "ours"


@pytest.mark.skipif(os.name != "posix", reason="needs modes and links")
def test_saving_keeps_modes_and_links(document, tmp_path):
    document.path.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(document.path)
    linked = DesignDocument.open(link)
    linked.set_name("new")
    linked.save()
    assert link.is_symlink()
    assert (document.path.stat().st_mode & 0o777, "name: new" in document.path.read_text()) == (0o640, True)
    assert sorted(os.listdir(tmp_path)) == ["design.yaml", "link.yaml"]


def test_unsaved_work_survives_a_crash(document):
    script = (
        "import os, pathlib, sys; from stepscope.design.editing.document import DesignDocument;"
        "DesignDocument.open(pathlib.Path(sys.argv[1])).set_name('unsaved'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, document.path]).returncode == 9
    assert unsaved_designs() == [document.path]
    again = DesignDocument.open(document.path)
    assert (again.can_recover, again.design.name) == (True, None)
    again.recover()
    again.save()
    assert (DesignDocument.open(document.path).design.name, unsaved_designs()) == ("unsaved", [])


def test_recovered_work_does_not_overwrite_a_later_change(document):
    document.set_name("unsaved")
    document.path.write_text(TEXT + "name: later\n")
    again = DesignDocument.open(document.path)
    again.recover()
    with pytest.raises(ChangedOnDisk):
        again.save()
    again.discard_recovery()
    assert unsaved_designs() == []


def test_saving_elsewhere_keeps_paths_pointing_at_the_same_files(document, write, tmp_path):
    write("inner.yaml", TEXT)
    document.connect("a", document.add("workflow", arguments={"file": "inner.yaml"}))
    (tmp_path / "deeper").mkdir()
    document.save_as(tmp_path / "deeper" / "copy.yaml")
    assert (document.problems, unsaved_designs()) == ([], [])
    assert [node.path for node in document.topology.nodes] == ["a", "b", "workflow", "workflow/a", "workflow/b"]
    assert (tmp_path / "design.yaml").read_text() == TEXT


def test_arguments_that_stay_keep_their_spelling_and_unknown_ones_can_be_dropped(write):
    text = TEXT.replace("message   # as it is", "10\n      typo: 1")
    document = DesignDocument.open(write("d.yaml", text))
    document.set_arguments("b", document.design.executors["b"].arguments)
    assert (document.text, document.problems) == (text.replace("      typo: 1\n", ""), [])


def test_a_series_of_edits_leaves_the_file_as_its_last_one_would(document):
    for value in (MISSING, "s", "step"):
        with document.transaction("typing"):
            document.set_argument("b", "value", value)
    assert document.text == TEXT.replace("value: message", "value: step")

    document.undo()
    assert (document.text, document.undo_label) == (TEXT, None)


def test_edits_made_as_one_are_all_refused_if_one_is(document):
    with pytest.raises(ss.StepscopeError, match="already"), document.transaction():
        document.add("switch")
        document.rename("a", "b")
    assert (document.text, document.undo_label, unsaved_designs()) == (TEXT, None, [])
