"""Why, search, diff, compare and plots. The guesses are 50, 25, 37, 43, 40, 41 and 42, sent in the odd steps."""

import json
import math
import random

import pytest

from stepscope.debug.queries.comparison import compare
from stepscope.debug.queries.differences import MOST_LINES_MATCHED, differences, in_context, line_pairs
from stepscope.debug.queries.provenance import causes_of, received, routes_of
from stepscope.debug.queries.search import CheckpointSearch
from stepscope.debug.queries.summaries import summary_of
from stepscope.debug.queries.traces import ActivityTrace, SizeTrace, ValueTrace, plottable, sizes_by_path
from stepscope.runners.protocol import UserInput
from stepscope.values.display import plain
from stepscope.values.expressions import ExpressionError
from stepscope.values.tree import MISSING
from tests.debug.helpers import NESTED, answer, at, break_on, prune_to, step, value_path, writes
from tests.workflow_files import one_handler

GROWING = """
@ss.executor
async def grow(number: int, ctx):
    ctx.state.append("log", {"n": number, "text": "é\\"" * (number % 3)})
    ctx.state["story"] = ctx.state.get("story", "") + "line\\n" * 30
    ctx.shared["last"] = (number,) * (number % 4)
    if number % 5 == 0:
        ctx.state["odd"] = number
        ctx.output(number)
    else:
        ctx.state.pop("odd", None)
    if number < 70:
        ctx.send(number + 1)

workflow = ss.WorkflowBuilder(grow, default_input=1).add_edge(grow, grow).build()
"""


def story(debugger, path):
    return [(each.step, each.old, each.new, each.executor or each.cause) for each in writes(debugger, path)]


def chain(debugger, step):
    reader = debugger.history.catalog.reader
    (delivery,) = reader.checkpoint_data(at(debugger, step)).in_flight
    return [
        (each.step, each.message.source, plain(each.message.value), *["aside"] * each.is_aside)
        for each in causes_of(reader, delivery.ref)
    ]


def found(debugger, text):
    line = debugger.history.selection.line
    reader = debugger.history.catalog.reader
    hits = CheckpointSearch(text, debugger.topology, debugger.history.catalog).scan(line, 0)
    return [reader.record(debugger.history.selection.segment.id_at(index)).step for index, is_hit in hits if is_hit]


def between(debugger, old, new):
    return [tuple(each) for each in differences(*map(debugger.history.catalog.reader.checkpoint_data, (old, new)))]


def traced_along(debugger, trace):
    list(trace.extend(debugger.history.catalog.reader, debugger.history.selection.line))
    return {name: list(zip(series.steps, series.values, strict=True)) for name, series in trace.series.items()}


async def test_who_changed_a_value_across_an_edit_and_a_rehydration(debuggers):
    debugger = await debuggers.finished("example:guess")
    start = (0, MISSING, 100, "at the start")
    assert story(debugger, "guess.upper") == [(9, 49, 42, "guess"), (3, 100, 49, "guess"), start]
    assert writes(debugger, "guess.upper")[0].cause == "on Signal.ABOVE from judge"
    await debugger.workflow.rehydrate(at(debugger, 6), {"guess.upper": UserInput("60")})
    await debugger.go(3)
    assert story(debugger, "guess.upper") == [
        (9, 60, 51, "guess"),
        (6, 49, 60, "by an edit"),
        (3, 100, 49, "guess"),
        start,
    ]


async def test_each_of_several_writers_in_one_step_is_named(debuggers):
    debugger = await debuggers.finished("""
        def noting(name):
            return ss.executor(id=name)(lambda message, ctx: ctx.shared.merge("sum", len(name)))

        begin = ss.executor(id="begin")(lambda message, ctx: ctx.send(1))
        builder = ss.WorkflowBuilder(begin).add_fan_out(begin, [noting("ab"), noting("cde")])
        workflow = builder.add_shared("sum", 0, reducer=lambda a, b: a + b).build()
    """)
    assert story(debugger, "shared.sum") == [(2, 2, 5, "cde"), (2, 0, 2, "ab"), (0, MISSING, 0, "at the start")]


async def test_what_pruning_hid_is_not_put_down_to_anyone(debuggers):
    debugger = await debuggers.finished("example:guess")
    prune_to(debugger, *(at(debugger, step) for step in (4, 10, 11, 12)))
    hidden = "in this step, or in the pruned ones before it"
    assert story(debugger, "guess.upper") == [(10, 49, 42, hidden), (4, MISSING, 49, hidden)]
    assert story(debugger, "guess.lower")[:2] == [(14, 41, 42, hidden), (11, 38, 41, "guess")]
    assert chain(debugger, 12) == [(12, "judge", "BELOW"), (11, "guess", 41), (10, "judge", "BELOW")]
    reader = debugger.history.catalog.reader
    id = at(debugger, 10)
    assert [(call.executor, given) for call, given in received(reader, id, reader.record(id))] == [("judge", None)]
    assert traced_along(debugger, ValueTrace([value_path(debugger, "judge.tries")])) == {
        "judge.tries": [(4, 2), (10, 5), (11, 5), (12, 6), (14, 7)]
    }
    assert found(debugger, "judge.tries == 5") == [10, 11]
    break_on(debugger, "change", "guess.lower")
    await debugger.go_backward()
    assert step(debugger) == 11


async def test_the_chain_of_causes_leads_through_a_child_and_a_fan_in(debuggers):
    debugger = await debuggers.finished(NESTED)
    assert chain(debugger, 5) == [
        *[(5, "review", 131), (4, "", [120, 11]), (3, "review/quick", 11, "aside"), (4, "review/slower", 120)],
        *[(3, "review/slow", 20), (2, "review/draft", 10), (1, "intake", 10), (0, "", 1)],
    ]
    first = at(debugger, 1)
    taken = [
        (route.target, route.status) for *_, route in routes_of(first, debugger.history.catalog.reader.record(first))
    ]
    assert taken == [("review", "delivered"), ("never", "dropped")]
    prune_to(debugger, at(debugger, 4), at(debugger, 5))
    assert chain(debugger, 5) == [(5, "review", 131), (4, "", [120, 11]), (4, "review/slower", 120)]


async def test_the_chain_leads_through_an_answer_and_an_edit(debuggers):
    debugger = await debuggers.finished("example:guess-human")
    await answer(debugger, "50")
    await debugger.workflow.restore(at(debugger, 2), {"message.guess": UserInput("7")})
    first = "I am thinking of a number from 1 to 100. What is your guess?"
    second = "50 is too high. What is your next guess?"
    assert chain(debugger, 2) == [
        (2, "judge", {"guess": 7, "verdict": "ABOVE", "question": second}),
        (2, "judge", {"guess": 50, "verdict": "ABOVE", "question": second}),
        (2, "ask", 50),
        (0, "", {"guess": None, "verdict": "INIT", "question": first}),
    ]
    assert [summary_of(debugger.history.catalog.reader.record(id))[1:4] for id in debugger.history.selection.line] == [
        ("start", first, "start"),
        ("ask", f"asks {first}", "request"),
        ("judge", f"→ {second}", "sent"),
        ("edit", "message.guess 50 → 7", "edit"),
    ]


async def test_search_by_text_executor_condition_and_mark(debuggers):
    debugger = await debuggers.finished("example:guess")
    debugger.history.mark(at(debugger, 5), text="Größe looks wrong", bookmarked=True)
    assert {
        text: found(debugger, text)
        for text in ("above", "FOUND IN", "judge", "message == 37", "len(outputs)", "GRÖSSE", "is:bookmarked", "'a=b'")
    } == {
        "above": [2, 8],
        "FOUND IN": [14],
        "judge": [2, 4, 6, 8, 10, 12, 14],
        "message == 37": [5],
        "len(outputs)": [14],
        "GRÖSSE": [5],
        "is:bookmarked": [5],
        "'a=b'": [],
    }
    with pytest.raises(ExpressionError, match="To compare, write =="):
        found(debugger, "judge.tries = 3")
    await debugger.workflow.rehydrate(at(debugger, 6))
    await debugger.go()
    assert found(debugger, "above") == [8]


async def test_search_sees_the_users_values_and_not_how_they_are_stored(debuggers):
    debugger = await debuggers.finished("example:guess-human")
    assert (found(debugger, "verdict"), found(debugger, "port"), found(debugger, "requests")) == ([0, 1], [], [])
    debugger = await debuggers.finished(NESTED)
    assert (found(debugger, "review"), found(debugger, "@review/slow")) == ([2, 3, 4, 5], [3])


async def test_a_diff_covers_state_messages_joins_requests_and_outputs(debuggers):
    debugger = await debuggers.finished(NESTED)
    assert between(debugger, at(debugger, 3), at(debugger, 6)) == [
        ("state", "review.slower.calls", MISSING, 1),
        ("shared", "review.shared.best", MISSING, 120),
        ("messages", "review/slow → review/slower", 20, MISSING),
        ("joins", "review/quick → review/total", 11, MISSING),
        ("outputs", "outputs[0]", MISSING, 131),
    ]
    assert between(debugger, at(debugger, 3), at(debugger, 3)) == []
    debugger = await debuggers.finished("example:guess-human")
    for text in ("50", "60"):
        await answer(debugger, text)
    assert between(debugger, at(debugger, 3), at(debugger, 5)) == [
        ("state", "judge.tries", 1, 2),
        ("requests", "ask: guess", 50, 60),
        ("requests", "ask: question", *(f"{guess} is too high. What is your next guess?" for guess in (50, 60))),
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([1, 2, 3], [0, 1, 2, 3], [("work.value[0]", MISSING, 0)]),
        ([1, 2, 3], [1, 3], [("work.value[1]", 2, MISSING)]),
        ({"a": {"b c": 1}}, {"a": {"b c": True}}, [('work.value.a["b c"]', 1, True)]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, [("work.value", {"a": 1, "b": 2}, {"b": 2, "a": 1})]),
        ([1], {"0": 1}, [("work.value", [1], {"0": 1})]),
    ],
)
async def test_a_diff_blames_the_smallest_part(debuggers, old, new, expected):
    debugger = await debuggers.on(one_handler("ctx.state['value'] = message"))
    heads = []
    for value in (old, new):
        await debugger.workflow.start(UserInput(json.dumps(value)))
        await debugger.go()
        heads.append(debugger.history.selection.checkpoint)
    assert [each[1:] for each in between(debugger, *heads)] == expected


def test_long_text_is_diffed_by_line_with_context():
    old = [f"line {number}" for number in range(1, 21)]
    new = [*old[:4], "new", *old[4:14], "changed", *old[15:]]
    assert [(number, *pair) for number, pair in in_context(line_pairs("\n".join(old), "\n".join(new)), 1)] == [
        *[(4, "line 4", "line 4"), (5, None, "new"), (6, "line 5", "line 5")],
        *[(15, "line 14", "line 14"), (16, "line 15", "changed"), (17, "line 16", "line 16")],
    ]


def test_a_very_long_text_is_still_matched_line_by_line():
    old = [f"line {number}" for number in range(3 * MOST_LINES_MATCHED)]
    new = ["first", *old[1:100], "added", "too", *old[100:3000], *old[3003:-1], "last"]
    pairs = line_pairs("\n".join(old), "\n".join(new))
    assert [tuple(pair) for pair in pairs if pair.old != pair.new] == [
        *[("line 0", "first"), (None, "added"), (None, "too")],
        *[("line 3000", None), ("line 3001", None), ("line 3002", None), (old[-1], "last")],
    ]
    assert [number for number, _ in in_context(pairs, 0)] == [1, 101, 102, 3002, 3002, 3002, len(new)]


@pytest.mark.parametrize("seed", range(4))
def test_however_two_long_texts_differ_no_line_is_lost_or_moved(seed):
    rng = random.Random(seed)
    old, new = ([str(rng.randrange(10 ** (2 * seed + 1))) for _ in range(rng.randrange(2500, 4000))] for _ in "ab")
    pairs = line_pairs("\n".join(old), "\n".join(new))
    assert [[line for line in side if line is not None] for side in zip(*pairs, strict=True)] == [old, new]


async def test_branches_are_compared_by_step(debuggers):
    debugger = await debuggers.finished("example:guess")
    reader = debugger.history.catalog.reader
    original = debugger.history.selection.line
    fork = at(debugger, 7)
    await debugger.workflow.rehydrate(fork)
    await debugger.go()
    assert [pair.differs for pair in compare(reader, original, debugger.history.selection.line)] == [False] * 15
    await debugger.workflow.restore(fork, {"message": UserInput("42")})
    await debugger.go()
    pairs = list(compare(reader, original, debugger.history.selection.line))
    assert [(pair.step, pair.differs, pair.right is not None) for pair in pairs] == [
        (step, step >= 7, step <= 8) for step in range(15)
    ]
    assert pairs[7].right.checkpoint != pairs[7].left.checkpoint == fork
    assert pairs[7].right.took == pairs[7].left.took == reader.record(fork).calls[0].took


async def test_traces_follow_a_run_as_it_grows(debuggers):
    debugger = await debuggers.on(GROWING)
    await debugger.go(5)
    assert [str(each) for each in plottable(debugger.history.selection.checkpoint_data)] == [
        "grow.odd",
        "grow.log",
        "shared.last",
    ]
    traces = (
        ValueTrace([value_path(debugger, "grow.log"), value_path(debugger, "grow.odd")]),
        ActivityTrace(),
        SizeTrace(),
    )
    for trace in traces:
        traced_along(debugger, trace)
    await debugger.go()
    values, activity, sizes = (traced_along(debugger, trace) for trace in traces)
    assert values["grow.log"][1:] == [(step, step) for step in range(1, 71)]
    assert [pair for pair in values["grow.odd"] if not math.isnan(pair[1])] == [(n, n) for n in range(5, 71, 5)]

    checkpoints = [debugger.history.catalog.reader.checkpoint_data(id) for id in debugger.history.selection.line]
    assert activity["grow"] == [(each.step, each.record.calls[0].took / 1000) for each in checkpoints[1:]]

    def size(tree):
        return len(json.dumps(tree, separators=(",", ":"), ensure_ascii=False).encode())

    def whole(checkpoint):
        document = checkpoint.document
        parts = [*document["state"]["grow"].values(), *document["shared"][""].values(), document["outputs"], {}, {}]
        return sum(map(size, parts)) + size([checkpoint.step + 1] if checkpoint.step < 70 else [])

    assert sizes["total"] == [(each.step, whole(each)) for each in checkpoints]
    heaviest = max(sizes_by_path(checkpoints[-1]).items(), key=lambda pair: pair[1])
    assert (str(heaviest[0]), heaviest[1]) == ("grow.story", 2 + 70 * 30 * len(r"line\n"))


async def test_a_diff_names_the_request_that_was_answered_and_no_other(debuggers):
    debugger = await debuggers.finished("""
begin = ss.executor(id="begin")(lambda n, ctx: [ctx.send(each) for each in "abc"] and None)
end = ss.executor(id="end")(lambda answer, ctx: None)
ask = ss.RequestPort("ask")
workflow = ss.WorkflowBuilder(begin, default_input=0).add_edge(begin, ask).add_edge(ask, end).build()
""")
    before = debugger.history.selection.checkpoint_data
    await debugger.answers.send(next(iter(debugger.history.catalog.open_requests)), UserInput("1"))
    await debugger.execution.wait_until_idle()

    assert list(differences(before, debugger.history.selection.checkpoint_data)) == [("requests", "ask", "a", MISSING)]


async def test_numbers_are_offered_for_plots_however_many_executors_there_are(debuggers):
    source = """
def relay(id):
    @ss.executor(id=id)
    async def handle(number: int, ctx):
        ctx.state["seen"] = number
        ctx.send(number)

    return handle

first = relay("first")
workflow = ss.WorkflowBuilder(first, default_input=1).add_fan_out(first, [relay(f"n{n}") for n in range(450)]).build()
"""
    debugger = await debuggers.on(source)
    await debugger.go()
    assert [str(each) for each in plottable(debugger.history.selection.checkpoint_data, 3)] == [
        "first.seen",
        "n0.seen",
        "n1.seen",
    ]
