"""One measurement in a process of its own: python -m tests.benchmarks.trial ENGINE STORE WORKLOAD STEPS"""

import importlib
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Trial(NamedTuple):
    seconds: float
    stored_bytes: int
    peak_megabytes: float


def trial(engine, store, workload, steps):
    command = [sys.executable, "-m", "tests.benchmarks.trial", engine, store, workload, str(steps)]
    return Trial(*json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main(engine, store, workload, steps):
    measure = importlib.import_module(f"tests.benchmarks.on_{engine}").measure
    with tempfile.TemporaryDirectory() as folder:
        seconds = measure(store, workload, int(steps), Path(folder))
        stored = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    print(json.dumps(Trial(seconds, stored, peak_megabytes())))


if __name__ == "__main__":
    main(*sys.argv[1:])
