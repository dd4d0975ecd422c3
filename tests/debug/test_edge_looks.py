"""Broadcasts and turns where the topology does not tell of them, and what pills say."""

import json

import pytest
from agent_framework import FileCheckpointStorage
from msgspec.structs import replace

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.graph.drawing import drawing_of
from stepscope.graph.node_roles import is_entry_or_exit
from stepscope.runners.protocol import UserInput
from stepscope_gui.panes.graph_pane.edge_looks import edge_looks
from stepscope_gui.panes.graph_pane.pill_texts import message_text, update_text
from tests.gui.realistic.flows import magentic
from tests.gui.realistic.scenes import QUESTION, scripted_model

DECLARED = """
kind: Workflow
trigger:
  kind: OnConversationStart
  id: welcome
  actions:
    - {kind: SendActivity, id: hello, activity: Hello}
    - {kind: SendActivity, id: bye, activity: Bye}
"""


def looks_at(selection, position, topology):
    moved = selection.moved_to(position)
    return edge_looks(moved, moved.checkpoint_data, drawing_of(topology))


async def test_a_group_chat_in_its_frameworks_own_store_shows_turns_and_no_broadcasts(tmp_path):
    with scripted_model():
        await magentic.build().run(QUESTION, checkpoint_storage=FileCheckpointStorage(tmp_path / "theirs"))
    debugger = Debugger(str(tmp_path / "theirs"))
    try:
        debugger.history.refresh()
        debugger.history.select_run(next(iter(debugger.history.catalog.runs)))
        topology = debugger.topology
        nodes = [replace(topology.nodes[0], type="MagenticOrchestrator"), *topology.nodes[1:]]
        as_stored_before = replace(topology, nodes=nodes, edges=[replace(edge, carries="") for edge in topology.edges])
        for each in (topology, as_stored_before):
            looks = looks_at(debugger.history.selection, 5, each)
            assert {link: look.message for link, look in looks.items()} == {
                ("magentic_orchestrator", "editor"): "editor gets the turn"
            }
    finally:
        await debugger.close()


async def test_a_declarative_workflow_starts_at_a_dot_and_its_signals_get_no_pill(debuggers, tmp_path):
    (tmp_path / "hello.yaml").write_text(DECLARED)
    debugger = debuggers.viewer()
    await debugger.workflow.load(parse_target(str(tmp_path / "hello.yaml")))
    await debugger.workflow.start(UserInput(json.dumps("hi")))
    await debugger.go()
    nodes = drawing_of(debugger.topology).topology.nodes
    assert [node.path for node in nodes if not is_entry_or_exit(node)] == ["hello", "bye"]
    look = looks_at(debugger.history.selection, 2, debugger.topology)["hello", "bye"]
    assert (look.role, look.message) == ("accent", "")


@pytest.mark.parametrize(
    ("update", "text"),
    [
        ({}, ""),
        ({"score": 3}, "score: 3"),
        ({"score": 3, "draft": "Dear"}, "score, draft"),
        ({"messages": [{"role": "assistant", "content": "**Go** in June."}]}, "Go in June."),
        ({"messages": [{"role": "tool", "content": '{"order": 1234}'}]}, "tool result"),
    ],
)
def test_an_update_of_the_shared_state_is_said_in_a_few_words(update, text):
    assert update_text(update) == text


def test_a_mapping_of_one_key_has_no_braces():
    assert message_text({"bars": 200}) == "bars: 200"


def test_only_text_that_could_be_taken_for_another_value_is_quoted():
    assert [message_text(each) for each in (7, "7", "Where is it?")] == ["7", "'7'", "Where is it?"]
