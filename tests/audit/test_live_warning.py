"""While a person debugs, an attribute that changes but is in no checkpoint is noted in history."""

import contextlib

import pytest

from stepscope.adapters.targets import parse_target
from stepscope.debug.debugger import Debugger
from stepscope.debug.queries.undeclared import UndeclaredIndex
from tests.audit.test_faults import SUM, hooks, init, work
from tests.audit.test_sound_code import SOUND

FORGETFUL = work(SUM, init("self.total = 0"))


@contextlib.asynccontextmanager
async def finished(project, source, **options):
    project.write(source)
    async with Debugger(str(project.folder / "runs.db"), **{"watch_attributes": True} | options) as debugger:
        await debugger.workflow.load(parse_target(str(project.file)))
        await debugger.go()
        assert debugger.workflow.live.status == "finished", debugger.workflow.live.reason
        yield debugger


def warnings(debugger):
    return [each for found in UndeclaredIndex().at(debugger.history.selection).values() for each in found]


@pytest.mark.parametrize("isolated", [False, True], ids=["embedded", "process"])
async def test_it_is_noted_once_and_holds_from_that_step_on(project, isolated):
    async with finished(project, FORGETFUL, isolated=isolated) as debugger:
        [warning] = warnings(debugger)
        assert warning.text == 'work.total changes, but is in no checkpoint. In Work, write: checkpointed = ("total",)'
        records = [debugger.history.catalog.reader.record(id) for id in debugger.history.selection.line]
        assert [record.step for record in records for call in record.calls if call.notes] == [2]
        debugger.history.select(debugger.history.selection.line[2])
        assert warnings(debugger) == [warning]
        debugger.history.move(-1)
        assert warnings(debugger) == []


async def test_a_run_that_nobody_watches_notes_nothing(project):
    async with finished(project, FORGETFUL, watch_attributes=False) as debugger:
        assert warnings(debugger) == []


async def test_a_restored_branch_is_warned_too_and_the_fix_ends_it(project):
    async with finished(project, FORGETFUL) as debugger:
        await debugger.workflow.restore(debugger.history.selection.line[0])
        await debugger.go()
        [warning] = warnings(debugger)
        project.edit("(ss.Executor):", f"(ss.Executor):\n    {warning.line}")
        await debugger.workflow.rehydrate(debugger.history.selection.line[4])
        await debugger.go()
        assert warnings(debugger) == []


CHANGING = {
    "deep within": (work('self.x["a"][0].append(n)', init('self.x = {"a": [[]]}')), 'checkpointed = ("x",)'),
    "at the end of a huge list": (work("self.x[-1] = n", init("self.x = [0] * 10**6")), 'checkpointed = ("x",)'),
    "beside declared ones": (
        work("self.a = self.x = n", 'checkpointed = ("a",)\na = x = 0'),
        'checkpointed = ("a", "x")',
    ),
    "beside hooks": (
        work("self.a = self.x = n", "a = x = 0\n" + hooks('ctx.state["a"] = self.a', 'self.a = ctx.state["a"]')),
        'checkpointed = ("x",)',
    ),
    "on the class": (work("self.x.add(n)", "x = set()"), 'checkpointed = ("x",)'),
    "in a slot": (work("self.x = n", '__slots__ = ("x",)\n' + init("self.x = 0")), 'checkpointed = ("x",)'),
    "from 1 to True": (work("self.x = True", init("self.x = 1")), 'checkpointed = ("x",)'),
    "an array": (work("self.x[0] = n", init("self.x = numpy.zeros(3)"), "import numpy"), 'checkpointed = ("x",)'),
    "an object of the user's": (work("self.x.n = n", init("self.x = Memory()"), "class Memory: pass"), ""),
    "a generator": (work("next(self.x)", init("self.x = itertools.count()")), ""),
}


@pytest.mark.parametrize(("source", "line"), CHANGING.values(), ids=CHANGING)
async def test_a_change_is_seen(project, source, line):
    async with finished(project, source) as debugger:
        assert [(each.attribute, each.line) for each in warnings(debugger)] == [("x", line)]


HOSTILE = (
    """
class Hostile(list):
    def fail(self, *args): os._exit(9)
    __eq__ = __ne__ = __iter__ = __len__ = __repr__ = __getattr__ = __getstate__ = __reversed__ = fail
    __class__ = property(fail)

class Touchy:
    __eq__ = __repr__ = __getattr__ = __getstate__ = __hash__ = Hostile.fail
    value = property(Hostile.fail)
""".replace("os._exit(9)", 'CALLED.append(1); raise RuntimeError("touched")')
    + "CALLED = []"
)

QUIET = {
    name: SOUND[name]
    for name in (
        "a client that is opened on first use, and closed",
        "locks",
        "a cache in an attribute",
        "hooks that store another shape, and an index that is rebuilt",
        "a property that is checkpointed",
        "a join, merges and a sub-workflow",
    )
} | {
    "a client of the user's that an effect changes": work(
        'await ctx.effect("mail", self.post.send, n)',
        init("self.post = Post()"),
        "class Post:\n    def send(self, n): self.last = n",
    ),
    "a cached property": work("ctx.output(self.table)", "@functools.cached_property\ndef table(self):\n    return [1]"),
    "a cache that the restore hook empties": work(
        "self.known[n] = n", init("self.known = {}") + "def on_checkpoint_restored(self, ctx):\n    self.known = {}"
    ),
    "hooks that go through a method": work(
        SUM,
        "total = 0\ndef dump(self):\n    return {'t': self.total}\n"
        + hooks("ctx.state.update(self.dump())", "vars(self).update({'tot' + 'al': ctx.state['t']})"),
    ),
    "hooks that go by name": work(
        SUM, "total = 0\n" + hooks("ctx.state['total'] = getattr(self, 'total')", "vars(self).update(ctx.state)")
    ),
    "an equal value, and one that is unequal to itself": work(
        "self.a, self.b = [1], float('nan')", init("self.a, self.b = [1], float('nan')")
    ),
    "objects that must not be touched, and a cycle": work(
        "assert not CALLED",
        init("self.a, self.b, self.c = Hostile([1] * 999), Touchy(), []; self.c += [self.c] * 99"),
        HOSTILE,
    ),
}


@pytest.mark.parametrize("source", QUIET.values(), ids=QUIET)
async def test_no_warning(project, source):
    async with finished(project, source) as debugger:
        assert warnings(debugger) == []
