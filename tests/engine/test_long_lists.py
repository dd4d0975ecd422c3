"""A long list of dicts is copied and compared by a quicker way, which must miss no change."""

import enum
import sys
import threading
from collections import OrderedDict, defaultdict

import pytest

import stepscope as ss
from tests.engine.parts import printed, spawn
from tests.support import drain


class Role(enum.StrEnum):
    USER = "user"


def rows():
    alike = [{"role": "user", "n": 1, "m": 1, "score": 0.0, "parts": [{"k": 1}]} for _ in range(20)]
    return [*alike, {"user": "a", "text": "b"}, {"left": [1], "right": [1]}]


def rekey(items, row, *keys):
    items[row] = dict(zip(keys, items[row].values(), strict=True))


def reorder_through_an_instance(items):
    """Instances share one table of keys, whose order is not that of each one's dict."""
    first, second = (cls := type("Row", (), {}))(), cls()
    first.user, first.text = items[20].values()
    second.text, second.user = first.text, first.user
    items[20] = vars(second)


def move_a_key_to_the_next_row(items):
    items[3] = {"role": "user", "n": 1}
    items[4] = {"m": 1, **items[4]}


CHANGES = {
    "nothing": lambda items: None,
    "to an equal boolean": lambda items: items[3].update(n=True),
    "to an equal float": lambda items: items[3].update(n=1.0),
    "to minus zero": lambda items: items[3].update(score=-0.0),
    "to an equal member": lambda items: items[3].update(role=Role.USER),
    "the order of keys": lambda items: items.__setitem__(
        3, {key: items[3][key] for key in ("role", "m", "n", "score", "parts")}
    ),
    "a row's class": lambda items: items.__setitem__(3, OrderedDict(items[3])),
    "a row's class, to one with a default": lambda items: items.__setitem__(20, defaultdict(list, items[20])),
    "a key's name": lambda items: rekey(items, 20, "user", "other"),
    "a key to an equal member": lambda items: rekey(items, 20, Role.USER, "text"),
    "keys swapped": lambda items: rekey(items, 20, "text", "user"),
    "keys of equal lists swapped": lambda items: rekey(items, 21, "right", "left"),
    "the order of keys, in an instance's dict": reorder_through_an_instance,
    "deep within": lambda items: items[3]["parts"][0].update(k=True),
    "a list to a tuple": lambda items: items[3].update(parts=tuple(items[3]["parts"])),
    "a key's row": move_a_key_to_the_next_row,
    "a row less": lambda items: items.pop(0),
    "an odd row": lambda items: items.append("text"),
}


@pytest.mark.parametrize("holds", [lambda items: items, lambda items: items[:2], lambda items: [items[0].copy(), {}]])
@pytest.mark.parametrize("where", ["state", "shared", "attribute"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
async def test_each_step_sees_exactly_what_the_last_one_left(where, change, holds):
    expected, kept = rows(), []

    class Keeper(ss.Executor):
        checkpointed = ("items",) if where == "attribute" else ()

        def __init__(self):
            super().__init__("keeper")
            self.items = rows()

        @ss.handler
        async def keep(self, n: int, ctx):
            items = self.items if where == "attribute" else getattr(ctx, where).setdefault("items", rows())
            assert repr(items) == repr(expected)
            for old in kept if where != "attribute" else ():
                old[0]["parts"].append("stale")
                old[1]["role"] = "stale"
            kept.append(holds(items))
            for each in (items, expected):
                each.append({"role": "user", "n": n})
                if n == 3:
                    change(each)
            if n < 7:
                ctx.send(n + 1)

    manager, keeper = ss.CheckpointManager.in_memory(), Keeper()
    run = await ss.start(ss.WorkflowBuilder(keeper).add_edge(keeper, keeper).build(), 0, checkpoints=manager)
    await drain(run)
    last = await manager.load(run.head)
    assert (run.error, repr((last.shared if where == "shared" else last.state["keeper"])["items"])) == (
        None,
        repr(expected),
    )


async def test_threads_that_read_one_long_list_at_once_each_get_all_of_it(request):
    request.addfinalizer(lambda usual=sys.getswitchinterval(): sys.setswitchinterval(usual))  # noqa: B008
    sys.setswitchinterval(1e-6)
    count, together = 2000, threading.Barrier(3)

    @ss.executor
    async def fill(n: int, ctx):
        ctx.shared["items"] = [{"n": [n], "m": (n,)} for n in range(count)]
        ctx.send(n)

    def read(n: int, ctx):
        together.wait()
        ctx.output(ctx.shared["items"] == [{"n": [n], "m": (n,)} for n in range(count)])
        ctx.send(n)

    @ss.executor
    async def extend(numbers: list[int], ctx):
        ctx.shared.append("items", {"m": (1, 2)})
        ctx.send(0)

    @ss.executor
    async def last(n: int, ctx):
        ctx.output(ctx.shared["items"][-1])

    readers = [ss.executor(read, id=f"r{n}") for n in range(3)]
    builder = ss.WorkflowBuilder(fill).add_fan_out(fill, readers).add_fan_in(readers, extend).add_edge(extend, last)
    run = await ss.start(builder.build(), 0)
    await drain(run)
    assert (run.error, run.outputs) == (None, [True, True, True, {"m": (1, 2)}])


UNDER_A_TRACER = """
import asyncio, sys

def tracer(frame, event, argument):
    frame.f_locals  # as a debugger does, which gives each local one more reference
    return tracer

sys.settrace(tracer)
import stepscope as ss
if sys.argv[1] == "while importing":
    sys.settrace(None)

class Chat(ss.Executor):
    checkpointed = ("history",)

    def __init__(self):
        super().__init__("chat")
        self.history = []

    @ss.handler
    async def add(self, n: int, ctx):
        self.history.append({"n": n})
        ctx.send(n + 1) if n < 39 else ctx.output([row["n"] for row in self.history])

async def main():
    chat = Chat()
    run = await ss.start(ss.WorkflowBuilder(chat).add_edge(chat, chat).build(), 0)
    async for _ in run.watch():
        pass
    print(run.outputs == [list(range(40))])

asyncio.run(main())
"""


@pytest.mark.parametrize("traced", ["while importing", "throughout"])
def test_a_list_keeps_all_its_items_under_a_tracer(tmp_path, traced):
    assert printed(spawn(tmp_path, "-c", UNDER_A_TRACER, traced)) == "True"
