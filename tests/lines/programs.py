"""Programs for the recorder to follow. Each takes some ballast, which it only holds."""

# ruff: noqa: C408, RET504, E701, E702, E731, SIM117, PERF, PLW, PLC0415
import asyncio
import bisect
import contextlib
import functools
import heapq
import random
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

TOTALS = {}


@dataclass
class Row:
    id: int
    city: str = "Oslo"
    tags: list = field(default_factory=list)
    parent: object = None

    @property
    def labels(self):
        return self.tags

    def tag(self, text):
        self.tags.append(text)
        return self


def aliases(ballast):
    rows = [Row(n, city) for n, city in enumerate(["Oslo", "Rome", "Oslo"])]
    table = {"rows": rows, "first": rows[0]}
    for row in table["rows"]:
        row.id += 10
        row.labels.append("seen")
    for i in range(2):
        rows[i + 1].tags += ["next"]
        rows[i].city, rows[-1].city = rows[-1].city, rows[i].city
    table["first"].tag("a").tag("b").tags.pop(0)
    setattr(rows[1], "city", "Bern")  # noqa: B010
    vars(rows[2])["id"] = 0
    totals = TOTALS
    TOTALS["n"] = 1
    TOTALS.clear()
    del rows[0].tags[:], table["first"]
    return totals


def groups(ballast):
    many = {f"key{n}": {"n": 0} for n in range(120)}
    by_city = defaultdict(list)
    plain = {}
    counts = Counter()
    recent = OrderedDict(a=1, b=2)
    for n, word in enumerate(["a", "B", "a"]):
        by_city[word.lower()].append(n)
        plain.setdefault(word, []).append(n)
        plain.get(word).append(-n)
        counts[word] += 1
        counts.update(word)
        recent[word] = n
        recent.move_to_end("b")
        many[f"key{119 - n}"]["n"] += 1
        unused = by_city[n]
    return unused


def orders(ballast):
    numbers = list(range(40))
    random.Random(1).shuffle(numbers)
    heap = []
    window = deque(maxlen=8)
    seen = set()
    while len(numbers) > 20:
        heapq.heappush(heap, numbers.pop(0))
        window.append(heap[0] + len(heap))
        seen.add(heap[-1])
    window.appendleft(-1)
    window.rotate(3)
    numbers.sort()
    bisect.insort(numbers, heapq.heappop(heap))
    add = numbers.append
    add(99)
    numbers[2:9] = reversed(numbers[2:8])
    return numbers


def large_containers(ballast):
    best = [0] * 70
    counts = dict.fromkeys(range(40), 0)
    for n in (3, 39, 3, 41):
        best[n - 5] = n
        best[best[0]] = n + 1
        best[n], best[0] = best[0], best[n] + 1
        counts[n] = counts.get(n, 0) + 1
        counts[abs(n)] += 1
        counts.pop(n // 2, None)
    return counts


def closures(ballast):
    count = 0
    log = []

    def outer():
        def bump(step):
            nonlocal count
            count += step
            log.append(count)

        bump(1)
        return count

    double = lambda n: n * 2
    best = max([3, 1, 2], key=lambda n: -double(n))
    outer()
    return best + outer()


def classes(ballast):
    def logged(function):
        @functools.wraps(function)
        def wrapper(*args):
            calls.append(args[1:])
            return function(*args)

        return wrapper

    calls = []

    @dataclass
    class Account:
        cents: int = 0

        @property
        def euros(self):
            return self.cents // 100

        @euros.setter
        def euros(self, value):
            self.cents = value * 100

        @logged
        def pay(self, euros):
            self.euros -= euros

    class Ledger(dict):
        def __setitem__(self, key, value):
            super().__setitem__(key, value + 1)
            calls.append(key)

    account = Account(500)
    account.pay(2)
    ledger = Ledger()
    ledger["a"] = account.euros
    return ledger


def changed_before_a_call(ballast):
    def size(items):
        return len(items)

    def first_word(text):
        return text[0]

    stack = [1, 2, 3]
    total = stack.pop() + size([])
    total += (half := total // 2) + size(stack)
    # fmt: off
    other = stack; other.append(half); size(other)
    # fmt: on
    return total, first_word("ab")


def errors(ballast):
    @contextlib.contextmanager
    def noting(log):
        log.append("in")
        try:
            yield log
        finally:
            log.append("out")

    def fail(log):
        try:
            with noting(log), noting([]):
                raise StopIteration
        finally:
            log.append("finally")

    log = []
    for n in range(2):
        with noting(log) as inner:
            with contextlib.suppress(ZeroDivisionError):
                inner.append(1 // n)
    try:
        fail(log)
    except StopIteration as error:
        log.append(type(error).__name__)
    return log


def generators(ballast):
    def numbers(log):
        try:
            for n in range(3):
                log.append((yield n))
        except KeyError:
            yield -1
        return "done"

    def chained(log):
        result = yield from numbers(log)
        yield result

    log = []
    for item in chained(log):
        log.append(item)
    source = chained(log)
    next(source)
    source.send("sent")
    log.append(source.throw(KeyError()))
    log.extend(n * 2 for n in source if n)
    return log


def statements(ballast):
    rows = [Row(1), Row(2)]
    n = 0
    # fmt: off
    for row in rows: row.tags.append(n); n += 1
    while True:
        n = 10 // n
        if n < 5: break
    # fmt: on
    result = dict(
        first=rows[0].tag("x").id,
        ids=[row.tag("y").id for row in rows],
        last=rows.pop().id,
    )
    for shape in ({"first": 1}, [1, 2], None):
        match shape:
            case {"first": value}:
                result["first"] += value
            case [_, *rest] if rest.pop():
                result["rest"] = rest
            case _:
                del result["ids"]
    return result


def recursion(ballast):
    def walk(node, depth):
        if depth:
            child = Row(depth, parent=node)
            node.tags.append(child)
            walk(child, depth - 1)
        node.id += 100

    root = Row(0)
    walk(root, 3)
    root.tags.append(root)
    return root.id


def importing(ballast):
    import imported_late

    names = imported_late.NAMES
    imported_late.add("c")
    imported_late.NAMES.append("d")
    return names


async def tasks(ballast):
    async def work(name, log):
        for n in range(2):
            await asyncio.sleep(0)
            log.append((name, n))
        return name

    async def forever(log):
        try:
            await asyncio.Event().wait()
        finally:
            log.append("cancelled")

    async def stream(log):
        for n in range(2):
            await asyncio.sleep(0)
            yield n
            log.append("resumed")

    log = []
    waiting = asyncio.create_task(forever(log))
    names = await asyncio.gather(work("a", log), work("b", log))
    async with asyncio.TaskGroup() as group:
        group.create_task(work("c", log))
        group.create_task(work("d", log))
    waiting.cancel()
    await asyncio.wait([waiting])
    async for n in stream(log):
        log.append(n)
    names += [n async for n in stream(log)]
    await asyncio.to_thread(log.append, "thread")
    return names


def threads(ballast):
    """They take turns, so that two runs go the same way."""

    def work(shared, name):
        for n in range(2):
            shared.append((name, n))
        return len(shared)

    def in_thread(shared):
        thread = threading.Thread(target=work, args=(shared, "thread"), name="worker")
        return thread.start() or thread.join()

    shared = []
    in_thread(shared)
    with ThreadPoolExecutor(1, "pool") as pool:
        sizes = list(pool.map(work, [shared, shared], "ab"))
    return sizes


PROGRAMS = [
    aliases,
    groups,
    orders,
    large_containers,
    closures,
    classes,
    changed_before_a_call,
    errors,
    generators,
    statements,
    recursion,
    importing,
    tasks,
    threads,
]
