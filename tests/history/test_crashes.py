import os
import random
import signal
import time
from collections import Counter

import stepscope as ss
from tests.history import jobs
from tests.history.helpers import history, manager_at, received
from tests.history.workflows import play_relay, relay_outputs

KILLS = 200 if os.environ.get("CI") else 25
ROUNDS = 12  # enough steps to pass a snapshot


def run_until_killed(spawn, location, rng):
    """What one process reported, and whether it was killed at work."""
    process, pipe = spawn(jobs.run_relay, location, ROUNDS)
    events = [pipe.recv()]
    for _ in range(rng.randrange(30)):
        if events[-1][0] != "done":
            events.append(pipe.recv())
    # Sleeping would be too coarse to land between two writes.
    deadline = time.perf_counter() + rng.uniform(0, 0.003)
    while time.perf_counter() < deadline:
        pass
    process.kill()
    process.join()
    events += received(pipe)
    done = events[-1][0] == "done"
    assert done or process.exitcode == -signal.SIGKILL
    return events, not done


def check_nothing_settled_is_repeated(events_by_process):
    finished = set()
    accepted = set()
    stored = set()
    for events in events_by_process:
        for index, (what, *subject) in enumerate(events):
            subject = tuple(subject)
            assert subject not in {"began": finished, "asked": accepted, "stored": stored}.get(what, ()), what
            # A handler's result is stored before anything else happens, so any later event proves it finished.
            if what == "ended" and index < len(events) - 1:
                finished.add(subject)
            elif what == "accepted":
                accepted.add(subject)
            elif what == "stored":
                stored.add(subject)


async def test_a_run_killed_at_random_moments_ends_as_if_undisturbed(spawn, new_location):
    async with ss.CheckpointManager.in_memory() as manager:
        undisturbed = await play_relay(manager, ROUNDS)
        assert undisturbed.outputs == relay_outputs(ROUNDS)
        expected = await history(manager, undisturbed.id)

    rng = random.Random(2024)
    killed_after = Counter()
    while killed_after.total() < KILLS:
        store = new_location()
        events_by_process = []
        killed = True
        while killed:
            events, killed = run_until_killed(spawn, store, rng)
            events_by_process.append(events)
            if killed:
                killed_after[events[-1][0]] += 1
            if steps := [event[1] for event in events if event[0] == "stored"]:
                async with manager_at(store) as manager:
                    assert (await manager.runs())[0].step >= steps[-1]
        assert events_by_process[-1][-1] == ("done", "finished")
        check_nothing_settled_is_repeated(events_by_process)
        async with manager_at(store) as manager:
            (run,) = await manager.runs()
            assert await history(manager, run.id) == expected
    print(f"Kills, by the last thing that the process reported: {dict(killed_after)}")
    assert killed_after["opening"] < killed_after.total() / 2
