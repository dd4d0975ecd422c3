"""A value that only the graph's own serializer can store."""

import shutil
from pathlib import Path

import pytest

from tests.runners.frameworks import CASES
from tests.workflow_files import replace_in


@pytest.fixture
def flow(tmp_path):
    return Path(shutil.copy(CASES["langgraph"].with_name("langgraph_serializers.py"), tmp_path / "flow.py"))


@pytest.mark.parametrize(
    ("name", "said"), [("pickling", "sum 3"), ("cyclic", "ring"), ("custom", "at db1"), ("encrypting", "sum 3")]
)
def test_a_new_run_goes_on_with_it(stepscope, flow, name, said):
    first = stepscope("run", f"{flow}:{name}", "--json")
    fork = stepscope("rehydrate", f"{flow}:{name}", "1", "--json")
    assert first.json["outputs"] == fork.json["outputs"] == [{"held": None, "said": said}], fork.err
    assert "cannot be stored" not in first.err
    assert ("history is not encrypted" in first.err) == (name == "encrypting")


def test_it_stays_opaque_until_the_run_goes_on(stepscope, flow):
    stepscope("run", f"{flow}:pickling")
    assert "Samples" in stepscope("show", "1").out
    assert not flow.with_name("unpickled").exists()
    stepscope("rehydrate", f"{flow}:pickling", "1")
    assert flow.with_name("unpickled").exists()


def test_an_encrypted_value_does_not_seem_to_change(stepscope, flow):
    stepscope("run", f"{flow}:encrypting")
    assert "held" in stepscope("diff", "0", "1").out
    assert "shared.held" not in stepscope("diff", "1", "2").out


def test_a_graph_that_has_lost_its_serializer_is_refused(stepscope, flow):
    stepscope("run", f"{flow}:pickling")
    replace_in(flow, "InMemorySaver(serde=serializer)", "")
    refused = stepscope("rehydrate", f"{flow}:pickling", "1")
    assert (refused.status, "in shared.held" in refused.err, "no longer has" in refused.err) == (2, True, True)
