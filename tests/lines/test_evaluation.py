"""Expressions at a checkpoint and at a line, their completion, and the saved Watch list."""

import threading

import pytest

from stepscope.debug.evaluation.completion import complete
from stepscope.debug.evaluation.evaluator import Evaluator
from stepscope.debug.evaluation.scope import Scope
from stepscope.debug.evaluation.watches import as_expression
from stepscope.debug.lines.selection import OpenLines
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.lines.variables.snapshots import Limits, snapshot
from stepscope.values.display import preview
from stepscope.values.expressions import ExpressionError
from stepscope_resources.home import user_folder
from tests.debug import conftest as debug_fixtures
from tests.lines.recording_rig import moments_at, record
from tests.lines.shop import SHOP
from tests.runners.dialects import AGENT_FRAMEWORK, LANGGRAPH

debuggers = debug_fixtures.debuggers

SLOW = "len([a for a in range(300) for b in range(300)])"


async def shop_scope(debuggers):
    debugger = await debuggers.finished(SHOP)
    return Scope(debugger.history.checkpoint_data)


def evaluate(text, scope):
    return Evaluator(text).value(scope)


def shown(texts, scope):
    results = {text: Evaluator(text).result(scope) for text in texts}
    return {text: result.error or preview(result.value, 300) for text, result in results.items()}


def check_refusals(expected, scope):
    errors = {text: Evaluator(text).result(scope).error for text in expected}
    assert {text: error for text, error in errors.items() if expected[text] not in error} == {}


async def test_what_people_type_has_a_value_with_its_stored_types(debuggers):
    expected = {
        "[r for r in shared.rows if r.cny == 0]": "[Row(id=2, customer=Customer(name='Cy'), size=Size.SMALL, cny=0.0)]",
        "sum(r.cny for r in shared.rows)": "30.0",
        "f'{tax.tax:.1f} at {step}'": "'3.9 at 2'",
        "[r.id for r in sorted(shared.rows, key=lambda r: -r.cny)]": "[1, 0, 2]",
        "max(tax.by_city, key=tax.by_city.get)": "'Rome'",
        "sorted(['b', 'A'], key=str.lower), max(['a', 'bb'], key=len)": "(['A', 'b'], 'bb')",
        "next(r for r in shared.rows if r.size == Size.LARGE).customer": "Customer(name='Bo')",
        "{r.size for r in shared.rows}": "{Size.LARGE, Size.SMALL}",
        "Counter(r.size.name for r in shared.rows)": "{'SMALL': 2, 'LARGE': 1}",
        "[i for i, r in enumerate(reversed(shared.rows)) if not r.cny]": "[0]",
        "dict(zip(range(2), 'ab'))": "{0: 'a', 1: 'b'}",
        "type(shared.rows[0]).__name__, type(tax.tax)": "('Row', 'float')",
        "tax.due, tax.due.year, float('nan')": "(2030-01-02, 2030, nan)",
        "tax.grid[1, 2], list(tax.grid)": "('x', [(1, 2)])",
        "'a-b'.replace('-', '+').find('+')": "1",
        "outputs[-1], messages": "('done', [])",
    }
    assert shown(expected, await shop_scope(debuggers)) == expected


async def test_a_mistake_gets_a_sentence_that_helps(debuggers):
    scope = await shop_scope(debuggers)
    expected = {
        "rows": "Unknown name rows. Did you mean shared.rows?",
        "shard.rows": "Did you mean shared?",
        "shared.rows.cny": "write shared.rows[0].cny, or [each.cny for each in shared.rows].",
        "shared.rows[0].total": "Its fields are id, customer, size, cny. A property is code, and is not run.",
        "shared.rows[0].size.value": "Only a member's name is stored.",
        "state['rows']": "A shared key is read as in shared.rows.",
        "shared.rows[0].name": "Did you mean shared.rows[0].customer.name?",
        "[r.note for r in shared.rows]": 'If only some have it, write r.get("note").',
        "RATES.USD": "Unknown name RATES.",
        "message": "No message is in flight here.",
        "len": "To call the function, write len(…).",
        "next(r for r in shared.rows if r.id > 9)": "next found no item.",
        "range(10 ** 12)": "limit of 256 MB",
        "[[shared.rows] * 100000] * 100000": "limit of 256 MB",
        "('a' * 100000).replace('a', 'b' * 100000)": "limit of 256 MB",
    }
    check_refusals(expected, scope)
    for text, advice in {
        "margin(shared.rows[0])": "runs none of your code",
        "isinstance(step, int)": 'type(value) == "Name"',
        "type(step) == int": 'type(value) == "Name"',
        "list(map(str, outputs))": "Write a comprehension",
        "sorted(outputs, key=lambda a, b: a)": "takes one argument",
        "sorted(outputs, key=": "never closed",
        "import os": "That is a statement.",
    }.items():
        with pytest.raises(ExpressionError) as refusal:
            evaluate(text, scope)
        assert advice in str(refusal.value)


@pytest.mark.parametrize("dialect", [LANGGRAPH, AGENT_FRAMEWORK], ids=["langgraph", "agent_framework"])
async def test_another_frameworks_run_is_read_without_its_code(debuggers, dialect):
    debugger = await debuggers.on(dialect.counter)
    await debugger.workflow.start(dialect.input(3))
    await debugger.execution.drive(None)
    viewer = debuggers.viewer(create=False)
    viewer.history.select_run(viewer.history.catalog.newest_run())
    assert evaluate(f"{dialect.total} * 2", Scope(viewer.history.checkpoint_data)) == 12


async def test_a_frames_variables_hide_the_checkpoints_names(debuggers, tmp_path):
    checkpoint = (await shop_scope(debuggers)).checkpoint
    source = """
        import enum
        class Size(enum.Enum):
            BIG = 1
        class Config:
            LIMIT = 5
        RATE = 2
        def main():
            api_key = "sk-0123456789abcdefghij"
            size = Size.BIG
            stream = iter([Config.LIMIT])
            for step in (10, 20):
                total = step * RATE
    """
    cursor = record(tmp_path, source)
    cursor.go_to(moments_at(cursor, 12)[1])
    assert Scope.at(checkpoint, OpenLines(cursor, "failure", checkpoint.id)).place == "step 3 · main, line 12"
    scope = Scope.at(checkpoint, OpenLines(cursor, "replay", checkpoint.id, follows_checkpoint=False))
    assert scope.place == "step 2 · main, line 12"
    expected = {
        "step * RATE + total + len(shared.rows)": "63",
        "size == Size.BIG, size != Size.BIG": "(True, False)",
        "[api_key, stream is None]": "['(masked)', False]",
    }
    assert shown(expected, scope) == expected
    refused = dict.fromkeys(("api_key == '(masked)'", "len(api_key)", "'sk' in api_key", "f'{api_key}'"), "masked")
    refused |= dict.fromkeys(("stream == 1", "[1] == stream", "bool(stream)", "stream.x", "str(stream)"), "not kept")
    check_refusals(refused | {"Config.LIMIT == 5": "not kept", "'-'.join([api_key])": "masked"}, scope)


async def test_a_value_that_was_cut_gives_pythons_answer_or_none(debuggers):
    real = {
        "items": list(range(50)),
        "table": {f"k{number}": number for number in range(50)},
        "numbered": dict.fromkeys(range(50), "x"),
        "bag": set(range(50)),
        "text": "abcdefghij" * 5,
        "data": b"abcdefghij" * 5,
        "holder": {"inner": list(range(50))},
    }
    cut = {name: snapshot(value, Limits(items=5, characters=8, parts=100)) for name, value in real.items()}
    scope = Scope((await shop_scope(debuggers)).checkpoint, cut)
    answered = (
        *(f"len({name}), bool({name})" for name in real),
        *("items[4], items[-50], items[1:3], items[3::-1], items[60:]", "3 in items", "items == [0, 1, 2, 3, 4]"),
        *("table['k4'], table.get('k0'), 'k1' in table, numbered[2]", "next(x for x in items[:5] if x > 2)"),
        *("text[:8], text[2], 'cd' in text, text.startswith('abc'), text.startswith('x')", "text == 'abcdefgh'"),
        *("data[0], data[:3]", "len(holder['inner'])", "any(items)", "items.index(2)"),
    )
    for text in answered:
        assert preview(evaluate(text, scope), 200) == repr(eval(text, dict(real)))
    refused = (
        *("items[5]", "items[-1]", "items[2:]", "items[::-1]", "49 in items", "99 not in items", "sum(items)"),
        *("max(items)", "sorted(items)", "[x for x in items]", "items.count(1)", "items + [1]", "list(bag)"),
        *("items == list(range(50))", "str(items)", "str(holder)", "f'{holder}'", "list(reversed(items))"),
        *("table['k9']", "table.k9", "table.get('k9', 0)", "'k9' in table", "table.values()", "dict(table)"),
        *("table.keys()", "numbered[9]", "numbered.items()", "9 in bag", "list(zip(items, items))"),
        *("text[-1]", "'j' in text", "text.upper()", "text + 'x'", "text == 'abcdefghij' * 5", "text < 'b'"),
        *("text.startswith('abcdefghij')", "text in 'abc'", "int(text)", "{text}", "data[-1]"),
    )
    check_refusals(dict.fromkeys(refused, "not kept"), scope)
    check_refusals({"items[50]": "out of range"}, scope)
    assert evaluate("items", scope) == cut["items"]


async def test_a_slow_expression_goes_in_slices_and_can_be_cancelled(debuggers):
    scope = await shop_scope(debuggers)
    evaluator = Evaluator(SLOW)
    assert evaluator.quick_result(scope) is None
    abandoned = evaluator.result_in_slices(scope)
    next(abandoned)
    (thread,) = (each for each in threading.enumerate() if each.name == "stepscope-expression")
    abandoned.close()
    thread.join()
    assert evaluator.quick_result(scope) is None
    assert len(list(evaluator.result_in_slices(scope))) > 10
    assert evaluator.quick_result(scope).value == 90_000


async def test_one_evaluator_follows_the_checkpoints(debuggers):
    debugger = await debuggers.finished("example:guess")
    texts = ("judge.tries", "message", "[step for step in [step]]", "len(messages)", "state['judge'].tries > 2")
    evaluators = [Evaluator(text) for text in texts]
    for _ in range(14):
        debugger.history.move(-1)
        scope = Scope(debugger.history.checkpoint_data)
        assert [each.quick_result(scope) for each in evaluators] == [Evaluator(text).result(scope) for text in texts]


async def test_completion_knows_names_fields_keys_and_loop_variables(debuggers):
    scope = await shop_scope(debuggers)
    expected = {
        "1 + sha|": ("shared",),
        "so|": ("sorted(",),
        "len(shared.r|)": ("rows",),
        "shared.rows[-1].c|": ("customer", "cny"),
        "shared.rows[0].customer.name.st|": ("startswith(", "strip("),
        "tax.by_city['R|": ("Rome']",),
        'tax.by_city["|"]': ("Oslo", "Rome"),
        "[r for r in shared.rows if r.cu|": ("customer",),
        "sum(r.customer.| for r in shared.rows)": ("name",),
        "sorted(shared.rows, key=lambda r: r.i|": ("id",),
        "f'{tax.t|": ("tax",),
        "'tax.t|": (),
        "[1 for s|": (),
        "nothing.|": (),
        "1.|": (),
    }
    found = {text: complete(text.replace("|", ""), text.index("|"), scope).choices for text in expected}
    assert found == expected


async def test_watches_are_kept_for_each_workflow_and_for_a_store(debuggers, tmp_path):
    viewer = debuggers.viewer()
    viewer.watches.add("step")
    assert debuggers.viewer().watches.expressions == ("step",)
    watches = (await debuggers.on(SHOP)).watches
    for text in (" tax.tax ", "len(shared.rows)", "tax.tax"):
        watches.add(text)
    watches.replace("step", "step + 1")
    watches.move("len(shared.rows)", -2)
    with pytest.raises(ExpressionError, match="not complete"):
        watches.add("tax.")
    assert (await debuggers.on(SHOP)).watches.expressions == ("len(shared.rows)", "step + 1", "tax.tax")
    assert debuggers.viewer().watches.expressions == ("step",)


@pytest.mark.parametrize("damage", [b"", b'["step"', b"[1]", b"\xff\x00\xfe"])
async def test_a_damaged_file_of_watches_is_named_and_then_replaced(debuggers, damage):
    debuggers.viewer().watches.add("step")
    (file,) = (user_folder() / "watches").iterdir()
    file.write_bytes(damage)
    watches = debuggers.viewer().watches
    assert watches.expressions == ()
    assert str(file) in watches.unreadable
    watches.add("outputs")
    assert debuggers.viewer().watches.expressions == ("outputs",)


def test_a_path_with_a_keyword_becomes_an_expression():
    assert as_expression(ValuePath("shared", "", ("mail", "from", "a.in b"))) == 'shared.mail["from"]["a.in b"]'
    assert as_expression(ValuePath("state", "import", ("index",))) == 'state["import"].index'
