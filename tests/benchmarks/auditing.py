"""Times `stepscope audit` at 1,000 and 10,000 steps: python -m tests.benchmarks.auditing"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.audit.conftest import Project
from tests.audit.test_faults import init, work
from tests.audit.test_sound_code import COUNTER

WORKFLOWS = {
    "A counter": COUNTER,
    "A list that grows with each step, and an effect": work('ctx.state.append("log", await ctx.effect("e", str, n))'),
    "A client in an attribute, so each instance is built": work("pass", init('self.db = sqlite3.connect(":memory:")')),
    "A cache in a global, so each instance is imported": work("CACHE[n] = n", before="CACHE = {}"),
    "A fault in the last round, with its cause": work(
        'self.total += n\nif n == int(os.environ["ROUNDS"]): ctx.output(self.total)', init("self.total = 0")
    ),
}


def seconds(*arguments, steps):
    """Of processor time, start-up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "stepscope_gui", *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | {"ROUNDS": str(steps // 2)}, capture_output=True, text=True)
    assert result.returncode == ("Likely cause: Undeclared" in result.stdout), result.stdout + result.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    for name, source in WORKFLOWS.items():
        figures = []
        for steps in (1000, 10_000):
            with tempfile.TemporaryDirectory() as folder:
                (project := Project(Path(folder), None)).write(source)
                seconds("run", project.file, "--max-supersteps", 2 * steps, steps=steps)
                figures.append(f"{seconds('audit', project.file, steps=steps):.1f} s")
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
