"""python3 dev.py bench [--rounds N] [PART]...: prints the tables of docs/performance.md."""

import argparse
import importlib
import os
import platform

PARTS = {
    "peers": "engines",
    "growth": "engines",
    "overhead": "overhead",
    "calls": "calls",
    "window": "window",
    "review": "reviewing",
    "lines": "lines",
    "fleet": "fleet",
}


def main():
    parser = argparse.ArgumentParser("python3 dev.py bench", description="Measures Stepscope. Keep the machine idle.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--rounds", type=int, default=7, help="how many measurements each median is of")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in options.parts or PARTS:
        print(f"\n## {part} (load {os.getloadavg()[0]:.1f})\n")
        table = getattr(importlib.import_module(f"tests.benchmarks.{PARTS[part]}"), part)(options.rounds)
        for number, row in enumerate(table):
            print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (number == 0), flush=True)


if __name__ == "__main__":
    main()
