"""Evaluates random expressions in a process with capped memory and CPU time, and stores their values as a run would.

    python -m tests.values.generated_expressions SEED COUNT

It prints each expression before evaluating it, so the last line names the one that hit a cap.
"""

import datetime as dt
import json
import random
import resource
import sys
from collections import Counter
from decimal import Decimal
from fractions import Fraction

from stepscope.design.formulas import Scope
from stepscope.errors import StepscopeError
from stepscope.values.codec import Codec
from stepscope.values.expressions import ParsedExpression
from stepscope.values.tree import dumps

MEMORY_CAP = 1500 * 2**20
SECONDS_FOR_EACH = 30

MESSAGE = {
    "numbers": list(range(300)),
    "rows": [{"id": number, "tags": ["a", "b"]} for number in range(50)],
    "names": {number: str(number) for number in range(50)},
    "text": "one two\nthré " * 500,
    "price": Decimal("2.50"),
    "vast": Decimal("1e999999"),
    "share": Fraction(3, 7),
    "due": dt.date(2030, 1, 2),
    "span": range(10**12),
}

# <kind> stands for an expression of that kind. The first list of each kind has the forms that hold no other.
FORMS = {
    "number": (
        ["0", "2", "-1", "7", "9999", "100000", "2.5", "2**61-1", "message.price", "message.vast", "message.share"],
        [
            *(f"<number> {sign} <number>" for sign in ("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "|")),
            *("len(<list>)", "len(<text>)", "len(<mapping>)", "len(set(<list>))", "sum(<list>)", "abs(<number>)"),
            *("int(<number>)", "int(<text>, 32)", "float(<number>)", "round(<number>)", "round(<number>, <number>)"),
            *("<list>.count(<any>)", "<text>.count(<text>)", "<any> in <list>", "<text> in <text>"),
            *("<any> in <mapping>", "<list> == <list>", "<list> < <list>", "<any> != <any>", "all(<list>)"),
        ],
    ),
    "text": (
        ["''", "'a b'", "'é'", "message.text", "'a' * 100000", "'ab ' * 30000"],
        [
            *("<text> + <text>", "<text> * <number>", "<text> * <text>", "<text>[<number>:]", "str(<any>)"),
            *("<text>.join(<list>)", "<text>.join(<text>)", "<text>.join([<text>] * <number>)"),
            *("<text>.upper()", "<text>.title()", "<text>.strip(<text>)"),
            *("<text>.replace(<text>, <text>)", "repr(<any>)", "type(<any>)"),
            *("f'{message.due:%c}{message.rows!r}' + <text>", "[f'{v}{v!r:9999}' for v in [<any>]][0]"),
            "[f'{v:{w}.{w}f}' for v, w in [(<number>, <number>)]][0]",
        ],
    ),
    "list": (
        ["[]", "[1, 2]", "message.numbers", "message.rows", "message.span", "[0] * 100000", "['b'] * 100000"],
        [
            *("[<any>, <any>]", "(<any>,) * <number>", "[<any>] * <number>", "[<list>] * 100000", "<list> + <list>"),
            *("list(<any>)", "tuple(<list>)", "sorted(<list>)", "sorted(<list>, key=str)", "<list>[::-1]"),
            *("sum([<list>] * <number>, [])", "<text>.split()", "<text>.split(<text>)", "<text>.splitlines()"),
            *("[<any> for x in <list>]", "[[x, x] for x in <list> if <number>]", "[x * x for x in <list>]"),
            *("[x for x in <list> for y in <list>]", "[x * <number> for x in <list>]", "<mapping>.items()"),
            *("range(<number>)", "range(<number>, <number>)", "enumerate(<list>)", "zip(<list>, <list>)"),
            *("reversed(<list>)", "sorted(<list>, key=lambda x: <any>)", "list({x for x in <list>})"),
        ],
    ),
    "mapping": (
        ["{}", "message.names", "message.rows[0]"],
        [
            "{<any>: <any>}",
            "{x: <any> for x in <list>}",
            "dict(<mapping>)",
            "{**<mapping>, 'k': <any>}",
            "Counter(<list>)",
        ],
    ),
    "any": (
        ["None", "message.due"],
        [
            *("<number>", "<text>", "<list>", "<mapping>") * 4,
            *("max(<list>)", "min(<any>, <any>)", "<list>[<number>]", "<mapping>[<any>]", "<mapping>.get(<any>)"),
            *("<any> if <number> else <any>", "<any> or <any>", "{<any>, <any>}", "<any> * <any>", "<any> + <any>"),
        ],
    ),
}


def generate(chance, kind="any", depth=4):
    simple, compound = FORMS[kind]
    if depth == 0 or (kind != "any" and chance.random() < 0.25):
        return chance.choice(FORMS[chance.choice(list(FORMS))][0] if kind == "any" else simple)
    text = chance.choice(compound)
    for each in FORMS:
        pieces = text.split(f"<{each}>")
        text = pieces[0] + "".join(f"({generate(chance, each, depth - 1)}){piece}" for piece in pieces[1:])
    return text


def evaluate_under_caps(text):
    """Why the expression was refused, or "" if it has a value that can be stored."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    seconds_used = sum(resource.getrusage(resource.RUSAGE_SELF)[:2])
    most_seconds = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds_used) + SECONDS_FOR_EACH, most_seconds))
    print(ascii(text), flush=True)
    try:
        value = Scope(MESSAGE).value(ParsedExpression(text))
        dumps(Codec().encode(value))
    except StepscopeError as error:
        reason = str(error).rpartition("has no value.")[2]
        assert len(reason.strip(" .")) > 5, error
        assert "free memory" not in reason, error  # which is what a MemoryError becomes
        return reason
    return ""


def main(seed, count):
    chance = random.Random(seed)
    outcomes = Counter()
    for _ in range(count):
        reason = evaluate_under_caps(generate(chance))
        if "limit" in reason or "at most" in reason:
            outcomes["over a limit"] += 1
        else:
            outcomes["other error" if reason else "value"] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
