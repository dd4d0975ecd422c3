import json
import re
import sys
import types
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stepscope as ss
from stepscope.values.changes import applied, apply, diff
from stepscope.values.codec import Codec, is_plain_copy
from stepscope.values.display import full_text, plain, preview
from stepscope.values.tree import clone, dumps
from tests.values.samples import SAMPLES, Colour, Pair, Point, exactly

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)

leaves = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.binary(max_size=4), st.uuids(), st.just(Colour.RED)),
    *(st.decimals(allow_nan=False), st.datetimes(), st.timedeltas(), st.sampled_from(["$", "v", "type", "\ud800"])),
    st.text(max_size=4),
)
keys = leaves | st.tuples(leaves, leaves)
values = st.recursive(
    leaves | st.frozensets(keys, max_size=3),
    lambda inner: st.one_of(
        *(st.lists(inner, max_size=4), st.tuples(inner, inner), st.dictionaries(keys, inner, max_size=3)),
        *(st.builds(Point, inner, inner), st.builds(Pair, inner, inner)),
    ),
    max_leaves=10,
)
look_alikes = st.recursive(
    st.sampled_from([0, 0.0, -0.0, False, 1, True, "a" * 300, "a" * 300 + "b", "b" + "a" * 300]),
    lambda inner: st.lists(inner, max_size=6) | st.tuples(inner) | st.dictionaries(st.sampled_from("abc$"), inner),
    max_leaves=12,
)


def round_trip(value):
    return Codec().decode(json.loads(dumps(Codec().encode(value))))


@pytest.mark.parametrize("value", SAMPLES, ids=lambda value: type(value).__name__)
def test_each_kind_of_value_comes_back_exactly_and_can_be_shown(value):
    assert exactly(round_trip(value), value)
    tree = Codec().encode(value)
    assert 0 < len(preview(tree, 30)) <= 30
    assert full_text(tree).encode()
    assert dumps(plain(tree))


@seeded
@given(values)
def test_generated_values_come_back_exactly(value):
    assert exactly(round_trip(value), value)


@seeded
@given(look_alikes, look_alikes)
def test_a_diff_rebuilds_the_new_value_and_leaves_the_old_alone(before, after):
    old, new = ({"key": Codec().encode(value)} for value in (before, after))
    original = dumps(old)
    changes = diff(old, new, ())
    copy = clone(old)
    apply(copy, changes)
    assert dumps(applied(old, changes)) == dumps(copy) == dumps(new)
    assert dumps(old) == original


def test_a_part_that_is_reached_twice_comes_back_as_two_copies():
    first, second = round_trip([[1]] * 2)
    assert first == second == [1]
    assert first is not second


class Text(str):
    pass


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (Text("a"), "Text, which cannot be stored"),
        (defaultdict(lambda: 1), "defaultdict whose factory"),
        (np.array([None]), "array of Python objects"),
        ({(1, 2): [print]}, "builtin_function_or_method"),
        (ss.StoredObject("gone:Order", {}), "stands in for a Order"),
    ],
)
def test_what_would_not_come_back_exactly_is_refused(value, reason):
    with pytest.raises(ss.StepscopeError, match=re.escape(reason)):
        Codec().encode(value)


def test_a_registered_type_is_stored_through_its_own_functions():
    class Money:
        def __init__(self, cents):
            self.cents = cents

    with pytest.raises(ss.StepscopeError, match="register_type"):
        round_trip(Money(5))
    ss.register_type(Money, lambda money: money.cents, Money)
    [back] = round_trip([Money(5)])
    assert (type(back), back.cents) == (Money, 5)


@seeded
@given(look_alikes, look_alikes)
def test_the_quick_comparison_never_takes_a_look_alike_for_a_copy(value, other):
    tree = Codec().encode(value)
    assert is_plain_copy(Codec().decode(tree), tree) == (b'"$"' not in dumps(tree))
    for candidate in (other, clone(tree)):
        assert not is_plain_copy(candidate, tree) or dumps(Codec().encode(candidate)) == dumps(tree)


def test_a_library_that_another_thread_is_still_importing_is_not_looked_into(monkeypatch):
    for name in ("numpy", "pydantic.main"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    with pytest.raises(ss.StepscopeError, match="Unknown"):
        Codec().encode(type("Unknown", (), {})())
