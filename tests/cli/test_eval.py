import pytest

from tests.lines.shop import SHOP
from tests.workflow_files import write_workflow

CHAT = """
from langgraph.graph import START, MessagesState, StateGraph

def answer(state):
    return {"messages": [("ai", "hello")]}

inner = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile()
"""


@pytest.fixture
def shop(stepscope, tmp_path):
    """A finished run, whose code is gone."""
    file = write_workflow(tmp_path, SHOP)
    assert stepscope("run", str(file)).status == 0
    file.unlink()


def test_a_value_is_printed_for_people_or_as_json(stepscope, shop):
    zero = "[r for r in shared.rows if r.cny == 0]"
    row = {"id": 2, "customer": {"name": "Cy"}, "size": "SMALL", "cny": 0.0}
    assert stepscope("eval", zero, "--json").json == {"value": [row]}
    table = [line.split() for line in stepscope("eval", zero).out.splitlines()]
    assert table == [["id", "customer.name", "size", "cny"], ["2", "Cy", "Size.SMALL", "0.0"]]
    assert stepscope("eval", "shared.rows[0].customer").out == "Customer(name='Al')\n"
    assert stepscope("eval", "outputs[0]").out == "done\n"
    assert stepscope("eval", "range(100)").out.splitlines()[::100] == ["list (100)", "  [99] = 99"]
    assert stepscope("eval", "None", "--json").json == {"value": None}


def test_the_checkpoint_is_the_head_unless_another_is_named(stepscope, shop):
    (run,) = stepscope("runs", "--json").json
    assert stepscope("eval", "step").out == "2\n"
    assert stepscope("eval", "len(shared.rows)", "0").out == "0\n"
    assert stepscope("eval", "step", "1", "--run", run["id"]).out == "1\n"
    assert stepscope("eval", "step", run["head"]).out == "2\n"
    assert stepscope("export", run["id"], "run.stepscope").status == 0
    assert stepscope("--store", "run.stepscope", "eval", "tax.tax").out == "3.9\n"


def test_an_expression_may_begin_with_a_minus(stepscope, shop):
    for arguments in (["-tax.tax"], ["-3.9", "2"], ["--", "-tax.tax"], ["---tax.tax"]):
        assert stepscope("eval", "--json", *arguments).json == {"value": -3.9}


def test_bad_input_exits_with_2(stepscope, shop):
    for arguments, message in (
        (["tax.txa"], "Did you mean tax?"),
        (["1 +"], "not complete"),
        (["step", "9"], "no checkpoint at step 9"),
        (["step", "-1"], "'-1' is not a checkpoint"),
        (["step", "--jsno"], "No such option"),
    ):
        result = stepscope("eval", *arguments, "--json")
        assert result.status == 2
        assert message in result.json["error"]


def test_a_graphs_messages_are_read_and_not_mistaken_for_those_in_flight(stepscope, tmp_path):
    (tmp_path / "chat.py").write_text(CHAT)
    assert stepscope("run", "chat.py:graph", "--input", '{"messages": [["user", "hi"]]}').status == 0
    assert stepscope("eval", "shared.messages[-1].content").out == "hello\n"
    assert stepscope("eval", "[type(m) for m in inner.shared.messages]", "2").out == "['HumanMessage', 'AIMessage']\n"
    for text in ("len(messages)", "state['messages']"):
        assert "shared.messages." in stepscope("eval", text).err
