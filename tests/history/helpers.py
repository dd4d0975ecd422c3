"""Helpers that fill a store, read it, and make it fail."""

import stepscope as ss
from stepscope.history.locations import open_store
from tests.support import drain

WRITES = ("append", "delete", "acquire", "release")


def manager_at(location):
    return ss.CheckpointManager(open_store(str(location)))


async def start_and_close(manager, workflow, answers=()):
    """A closed run that went as far as it could."""
    async with await ss.start(workflow, checkpoints=manager) as run:
        await drain(run, answers)
    return run


async def rehydrate_and_close(manager, workflow, checkpoint, answers=()):
    async with await ss.rehydrate(workflow, checkpoint, checkpoints=manager) as run:
        await drain(run, answers)
    return run


async def contents(manager, checkpoint):
    """All of a checkpoint that does not depend on its run's id."""
    loaded = await manager.load(checkpoint)
    requests = [(each.port, each.data) for each in loaded.requests]
    return loaded.step, loaded.state, loaded.shared, loaded.deliveries, loaded.joins, requests, loaded.outputs


async def history(manager, run):
    return [await contents(manager, each.id) for each in await manager.list(run)]


def files(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def size(location):
    paths = [location, *location.rglob("*")]
    return sum(path.stat().st_size for path in paths if path.is_file())


def received(pipe):
    """All that a process sends until it ends."""
    messages = []
    while True:
        try:
            messages.append(pipe.recv())
        except EOFError:
            return messages


class InterceptedStore:
    """A real store whose every method goes through `interceptor(name, call, args)`. `call()` makes the real call."""

    def __init__(self, store, interceptor):
        self._store = store
        self._interceptor = interceptor

    def __getattr__(self, name):
        method = getattr(self._store, name)

        def intercepted(*args, **options):
            return self._interceptor(name, lambda: method(*args, **options), args)

        intercepted.__name__ = name
        return intercepted


class FailingWrite:
    """An interceptor that fails one write, before or after it takes effect. With `lasting`, later ones fail too."""

    def __init__(self, number, *, after=False, lasting=False):
        self.writes_left = number
        self.after = after
        self.lasting = lasting
        self.struck = False

    def __call__(self, name, call, args):
        if name in WRITES:
            self.writes_left -= 1
        if name not in WRITES or self.writes_left >= 0 or (self.struck and not self.lasting):
            return call()
        if self.after and not self.struck:
            call()
        self.struck = True
        raise OSError(28, "No space left on device")
