"""Mistakes that are easy to make in the guessing game, and that would otherwise show only when it runs."""

import pytest

import stepscope as ss
from stepscope.adapters.targets import example_files
from tests.design.checking import check_design
from tests.support import drain

GAME = example_files()["guess-designed"].read_text()
INTEGER = "type: integer, title: Your guess, minimum: 1, maximum: 100"
DECLARED = "shared:\n  tries: {initial: 0}\n"


def changed(*replacements):
    text = GAME
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.fixture
def problems(write):
    return lambda *replacements: [each.message for each in check_design(write("game.yaml", changed(*replacements)))]


@pytest.mark.parametrize("section", ["start", "shared", "executors", "edges"])
def test_a_misspelt_section_is_one_problem(section, problems):
    typo = section + section[-1]
    assert problems((f"\n{section}:", f"\n{typo}:")) == [f"A design takes no {typo!r}. Did you mean {section}?"]


def test_a_counter_needs_an_initial_value_unless_it_looks_first(problems):
    (found,) = problems((DECLARED, ""))
    assert found.startswith("count reads shared.tries before it first sets it.")
    assert problems((DECLARED, ""), ("shared.tries + 1", """'shared.tries + 1 if "tries" in shared else 1'""")) == []


def test_a_counter_that_is_declared_without_a_value_is_a_problem_unless_it_allows_for_that(problems):
    empty = DECLARED, "shared:\n  tries: {}\n"
    assert problems(empty) == [
        "count computes with shared.tries, which is None. Give it an initial value under shared."
    ]
    assert problems(empty, ("shared.tries + 1", "'(shared.tries or 0) + 1'")) == []


def test_a_condition_that_compares_text_with_a_number_is_a_problem(problems):
    (found,) = problems((INTEGER, "type: text"))
    assert found.startswith("The edge judge → found compares text with the number 42.")
    (found,) = problems(("message == 42", """'"42" == message'"""))
    assert found.startswith("The edge judge → found compares a number with the text '42'.")
    assert problems((INTEGER, "type: text"), ("message == 42", "int(message) == 42")) == []
    # The template's text reaches the switch too, so its message may be either.
    assert problems(("to: ask}", "to: count}"), ("message == 42", """'message in (42, "x") or message == "x"'""")) == []


def test_types_are_followed_through_built_ins_that_pass_the_message_on(problems, write):
    write(
        "own.py",
        """
        import stepscope as ss

        @ss.executor
        async def shout(text: str, ctx: ss.Context[str]) -> None: ...
        """,
    )
    hint = GAME[GAME.index("    use: template") : GAME.index("  found:")]
    assert problems((hint, "    use: own.py:shout\n")) == [
        "The edge judge → hint cannot carry anything: judge sends int, but hint accepts str."
    ]


def test_two_defaults_name_both_edges(problems):
    (found,) = problems((", when: message == 42", ""))
    assert found.startswith("The edge judge → hint needs a condition, or else the edge to found does")


async def test_an_executor_renamed_by_hand_is_told_to_say_what_it_was(write):
    async with ss.CheckpointManager.in_memory() as manager:
        run = await ss.start(ss.load_design(write("game.yaml", GAME)), checkpoints=manager)
        await drain(run)
        checkpoint = (await manager.list(run.id))[-1].id
        renamed = GAME.replace("ask", "question")
        with pytest.raises(ss.ChangedCodeError, match=r"If it was renamed, give it 'was: \[ask\]' in the design"):
            await ss.rehydrate(ss.load_design(write("game.yaml", renamed)), checkpoint, checkpoints=manager)

        mended = renamed.replace("use: request", "use: request\n    was: [ask]")
        again = await ss.rehydrate(ss.load_design(write("game.yaml", mended)), checkpoint, checkpoints=manager)
        await drain(again)
        assert [each.port for each in again.requests] == ["question"]


def test_a_field_that_the_form_does_not_have_is_a_problem(problems):
    form = "answer: {" + INTEGER + "}", "fields: [{name: guess, type: integer}]"
    assert problems(form, ("message == 42", "message.guess == 42")) == []
    assert problems(form, ("message == 42", """'"gess" in message and message.gess == 42'""")) == []
    assert problems(form, ("message == 42", "message.gess == 42")) == [
        "The edge judge → found reads message.gess, which is no field of the form. Did you mean guess?"
    ]
    assert problems(form, ("shared.tries + 1", "shared.tries + message.weight")) == [
        "count reads message.weight, which is no field of the form. It has: guess."
    ]
