"""LangChain's tools are effects: going back reuses them, and asks where that could mislead."""

import pytest

from stepscope.errors import StepscopeError
from stepscope.history.effects import ReuseOptions
from tests.calls import langchain_rig

flow = langchain_rig.flow

PAY = '''
FEE = 1

@tool
def pay(to: str, amount: int) -> dict:
    """Pays."""
    return {"receipt": did(f"pay {to}"), "total": amount + FEE}

graph = agent([pay], ("pay", {"to": "ada", "amount": 5}), ("pay", {"to": "bob", "amount": 7}))
'''
PAID = '{"receipt": 1, "total": 6} | {"receipt": 1, "total": 8}'
ALL = ["model", "model", "pay ada", "pay bob"]
AWAITED = PAY.replace("def pay", "async def pay")
CREATED = PAY.replace("graph = agent([pay], ", "calls = (") + (
    "from langchain.agents import create_agent\ngraph = create_agent(Asks(calls=list(calls)), [pay])\n"
)

ONE = '''
@tool
def pay(amount: int) -> int:
    """Pays."""
    return did("pay") * amount

def buy(state):
    return {"said": [pay.invoke({"amount": 5})]}

graph = nodes(buy)
'''


def typed(view, text):
    return ReuseOptions(typed={view.attempt.call: text})


@pytest.mark.parametrize("source", [PAY, AWAITED, CREATED], ids=["sync", "async", "create_agent"])
async def test_each_way_of_going_back(flow, source):
    assert (await flow.run(source), flow.done()) == (PAID, ALL)
    assert (await flow.again(), flow.done()) == (PAID, [])

    assert (await flow.again("refresh"), flow.done()) == (PAID, ["model", "model"])
    _, asked, *results, _ = flow.output()["messages"]
    assert [each["tool_call_id"] for each in results] == [each["id"] for each in asked["tool_calls"]]

    assert (await flow.again("redo"), flow.done()) == (PAID.replace('t": 1', 't": 2'), ALL)


async def test_a_call_is_shown_with_the_models_arguments_and_the_tools_line(flow):
    await flow.run(PAY.replace("amount: int)", "amount: int, state: Annotated[dict, InjectedState])"))
    ada = next(each for each in flow.calls("tool") if each.request["to"] == "ada")
    assert (ada.name, ada.request, ada.response) == ("pay", {"to": "ada", "amount": 5}, {"receipt": 1, "total": 6})
    assert (ada.record.executor, ada.record.step) == ("tools", 2)
    assert flow.file.read_text().splitlines()[ada.record.line - 1] == "@tool"


async def test_restoring_in_place(flow):
    await flow.run(PAY)
    flow.done()
    await flow.debugger.workflow.restore(flow.first)
    assert (await flow.go_on(), flow.done()) == (PAID, [])


async def test_resuming_after_a_failure_does_not_pay_again(flow):
    source = ONE.replace("]}\n", '], "x": 1 / 0}\n')
    assert "ZeroDivisionError" in await flow.run(source)
    flow.edit(', "x": 1 / 0', "")
    assert (await flow.resume(), flow.done()) == ([5], ["pay"])


@pytest.mark.parametrize(
    ("old", "new", "question", "result"),
    [('"amount": 5', '"amount": 6', "with other arguments", 12), ("* amount", "* -amount", "code has changed", -10)],
)
async def test_other_arguments_and_changed_code_are_put_to_a_person(flow, old, new, question, result):
    await flow.run(ONE)
    flow.edit(old, new)
    assert question in await flow.again()
    with pytest.raises(StepscopeError, match="result"):
        await flow.answer({"result": "three"})
    assert await flow.answer({"result": 3}) == [3]
    assert question in await flow.again()
    assert await flow.answer("retry") == [result]
    assert (await flow.again(), flow.done()) == ([result], ["pay", "pay"])


async def test_an_edit_that_is_saved_during_a_run_is_not_taken_for_the_code_that_ran(flow):
    await flow.start(ONE)
    flow.edit("* amount", "* -amount")
    assert await flow.go_on() == [5]
    assert "code has changed" in await flow.again()


async def test_a_tool_that_calls_a_model_is_reused_whole_until_its_prompt_is_edited(flow):
    source = ONE.replace('did("pay") * amount', "len(Asks().invoke(PROMPT).content)") + 'PROMPT = "Be kind."'
    await flow.run(source)
    assert (await flow.again(), flow.done(), len(flow.calls("model"))) == ([0], ["model"], 1)
    flow.edit("Be kind.", "Be brief.")
    assert "code has changed" in await flow.again()
    assert (await flow.answer("retry"), flow.done()) == ([0], ["model"])


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (("    return {", "    did('pay ' + to)\n    raise ToolException('no')\n    return {"), "ToolException: no"),
        (('"amount": 5', '"amount": "five"'), "ValidationError"),
    ],
)
async def test_an_error_that_becomes_a_message_is_shown_as_failed_and_not_reused(flow, change, error):
    source = PAY.replace(*change) + "pay.handle_tool_error = pay.handle_validation_error = True"
    result = await flow.run(source)
    assert await flow.again() == result
    failed = [each.outcome for each in flow.calls("tool") if each.request["to"] == "ada"]
    assert [(each.status, each.error[: len(error)]) for each in failed] == [("failed", error)] * 2


async def test_an_artifact_comes_back_and_a_typed_result_becomes_a_message(flow):
    await flow.run('''
        @tool(response_format="content_and_artifact")
        def find(word: str) -> tuple[str, set]:
            """Finds."""
            return "found", {did("find")}

        graph = agent([find], ("find", {"word": "a"}))
    ''')
    before = flow.output()["messages"][2]
    flow.done()
    assert (await flow.again(), flow.done()) == ("found", [])
    assert flow.output()["messages"][2] | {"id": ""} == before | {"id": ""}
    assert await flow.again(typed(flow.calls("tool")[0], "nothing at all")) == "nothing at all"
    assert flow.done() == ["model"]


async def test_a_typed_result_gets_the_type_that_the_tool_declares(flow):
    await flow.run(ONE.replace("-> int", "-> float"))
    call = flow.calls("tool")[0]
    assert repr(await flow.again(typed(call, "2"))) == "[2.0]"
    assert "given for 'pay' cannot be used" in await flow.again(typed(call, "much"))


async def test_a_result_that_cannot_be_stored_is_not_reused_in_silence(flow):
    source = ONE.replace('did("pay") * amount', "(n for n in [amount])").replace("5})]", "5}).__next__()]")
    assert await flow.run(source) == [5]
    assert "its result was not kept: a generator cannot be stored" in await flow.again()
    assert await flow.answer("retry") == [5]


async def test_the_text_of_a_result_that_cannot_be_stored_is_enough_for_a_message(flow):
    result = await flow.run(PAY.replace('"total": amount + FEE', '"total": (n for n in [1])'))
    flow.done()
    assert (await flow.again(), flow.done()) == (result, [])


async def test_callbacks_see_a_reused_call_of_a_tools_class(flow):
    source = """
        class Pay(BaseTool):
            name: str = "pay"
            description: str = "Pays."
            count: int = 0

            def _run(self, amount: int, run_manager=None):
                self.count += 1
                return did("pay")

        pay = Pay()

        async def buy(state):
            seen = []
            for amount in (1, 2):
                async for each in pay.astream_events({"amount": amount}):
                    seen.append([each["event"], each["data"].get("output")])
            return {"said": seen}

        graph = nodes(buy)
    """
    events = await flow.run(source)
    assert events == [["on_tool_start", None], ["on_tool_end", 1], ["on_tool_start", None], ["on_tool_end", 2]]
    assert (await flow.again(), flow.done()) == (events, ["pay", "pay"])
    flow.edit('return did("pay")', 'return -did("pay")')
    assert "code has changed" in await flow.again()


async def test_a_time_out_reaches_the_code_and_leaves_the_call_in_doubt(flow):
    source = '''
        @tool
        def pay() -> str:
            """Pays."""
            raise TimeoutError(did("pay"))

        def buy(state):
            errors = []
            for _ in range(2):
                try:
                    return {"said": [pay.invoke({})]}
                except TimeoutError as error:
                    errors.append(str(error))
            return {"said": errors}

        graph = nodes(buy)
    '''
    assert await flow.run(source) == ["1", "2"]
    assert "may or may not have taken effect" in await flow.again()
    assert (await flow.answer({"result": "paid"}), flow.done()) == (["paid"], ["pay", "pay"])


async def test_an_async_node_that_does_not_await_a_doubtful_tool_fails_until_it_is_answered(flow):
    await flow.run(ONE.replace("def buy", "async def buy"))
    flow.edit("* amount", "* -amount")
    result = await flow.again()
    assert result.startswith("failed")
    assert "calls it without await" in result
    assert await flow.answer("retry") == [-10]


async def test_a_tool_in_a_handler_of_our_own_engine(flow):
    source = PAY + (
        "import stepscope as ss\n"
        "@ss.executor\n"
        "async def ask(text: str, ctx: ss.Context) -> None:\n"
        "    state = await graph.ainvoke({'messages': [text]})\n"
        "    ctx.output(state['messages'][-1].content)\n"
        "workflow = ss.WorkflowBuilder(ask).build()\n"
    )
    assert (await flow.run(source, "Hello", f"{flow.file}:workflow"), flow.done()) == (PAID, ALL)
    assert (await flow.again(), flow.done()) == (PAID, [])
    flow.edit("FEE = 1", "FEE = 2")
    assert "code has changed" in await flow.again()


RETRIEVING = """
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.tools import create_retriever_tool
from langchain_core.vectorstores import InMemoryVectorStore

TEXTS = ["tea"]
retriever = InMemoryVectorStore.from_texts(TEXTS, DeterministicFakeEmbedding(size=3)).as_retriever()
graph = agent([create_retriever_tool(retriever, "find", "Finds.")], ("find", {"query": "a"}), name="first")
"""


async def test_a_librarys_tool_has_changed_with_the_code_that_makes_it(flow):
    assert await flow.run(RETRIEVING) == "tea"
    flow.edit('name="first"', 'name="second"')
    assert await flow.again() == "tea"
    flow.edit('["tea"]', '["cake"]')
    assert "code has changed" in await flow.again()
    assert await flow.answer("retry") == "cake"
