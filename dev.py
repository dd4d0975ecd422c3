"""Sets Stepscope up in .venv, then runs, tests, lints or measures it.

python3 dev.py run [stepscope's arguments]
python3 dev.py test [--quick] [--services] [pytest's arguments]
python3 dev.py lint
python3 dev.py bench [--help]

The tests use every core, unless you give -n. With one file, -k, -s, --lf or --pdb they run in one process.
With --quick only a selection runs, which covers every layer in about a minute.
With --services the tests also set up, start and stop real servers and models, which takes micromamba.
"""

import ctypes
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

# This file keeps to syntax that older Pythons can parse, so that they get as far as this line.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"Stepscope needs Python 3.11 or later, and {sys.executable} is {sys.version.split()[0]}.")

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
STAMP = VENV / "installed-from.sha256"
FOR_TESTS = ".[dev]"

# What is needed, and the package of Debian and Ubuntu that has it.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libxkbcommon.so.0": "libxkbcommon0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libX11-xcb.so.1": "libx11-xcb1",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
}
FONTS = {"*Sans*.[ot]tf": "fonts-dejavu-core"}
TEST_FONTS = {"NotoSans*CJK*": "fonts-noto-cjk", "Noto*Emoji*": "fonts-noto-color-emoji"}
TEST_PROGRAMS = {"Xvfb": "xvfb", "xdotool": "xdotool", "openbox": "openbox", "git": "git"}

LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])

QUICK_TESTS = ROOT / "tests" / "quick.txt"
MAX_WORKERS = 8
# pytest's options that set the number of workers, need the terminal, or leave too few tests to be worth a worker.
NO_WORKERS = re.compile(
    r"-[lqvx]*[hkns].*"
    r"|--(numprocesses|capture|pdb|trace|lf|last-failed|sw|stepwise|co|collect-only|help)(=.*)?"
    r"|(-p)?no:xdist"
)


def report(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def succeeds(*command: str) -> bool:
    """Set-up writes to standard error, so that the output of `run --json` stays one document."""
    return subprocess.call(command, cwd=ROOT, stdout=sys.stderr) == 0


def has_library(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def has_font(pattern: str) -> bool:
    return any(Path("/usr/share/fonts").rglob(pattern))


def missing_from_system(testing: bool) -> dict[str, str]:
    fonts = FONTS
    programs = {}
    if testing:
        fonts = FONTS | TEST_FONTS
        programs = TEST_PROGRAMS
    return {
        **{name: package for name, package in QT_LIBRARIES.items() if not has_library(name)},
        **{f"a font named {name}": package for name, package in fonts.items() if not has_font(name)},
        **{name: package for name, package in programs.items() if not shutil.which(name)},
    }


def install_on_system(missing: dict[str, str]) -> None:
    """Goes on without them if it must: the command line needs none of them."""
    if not shutil.which("apt-get"):
        report(f"Install these with your system's package manager: {', '.join(missing)}.")
        return
    install = ["apt-get", "install", "-y", "--no-install-recommends", *missing.values()]
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if not sudo or (shutil.which("sudo") and subprocess.call([*sudo, "true"], stderr=subprocess.DEVNULL) == 0):
        report(f"Installing system packages: {' '.join(missing.values())}")
        succeeds(*sudo, "apt-get", "update", "-qq")
        if succeeds(*sudo, "env", "DEBIAN_FRONTEND=noninteractive", *install, "-qq"):
            return
    report(f"Some system packages are missing. Install with:\n  sudo apt-get update && sudo {' '.join(install)}")


def install_project(requirement: str) -> None:
    """What is installed for the tests also serves to run."""
    sources = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    digest = hashlib.sha256(b"".join(sources)).hexdigest()
    usable = shutil.which("python", path=PROGRAMS) and shutil.which("pip", path=PROGRAMS)
    if usable and STAMP.exists() and STAMP.read_text() in (f"{digest} {requirement}", f"{digest} {FOR_TESTS}"):
        return
    report(f"Installing Stepscope in {VENV}")
    if not usable:
        if importlib.util.find_spec("ensurepip") is None:
            install_on_system({"Python's venv module": f"python3.{sys.version_info.minor}-venv"})
        venv.create(VENV, clear=True, symlinks=os.name != "nt", with_pip=True)
    pip = [str(PROGRAMS / "python"), "-m", "pip", "--disable-pip-version-check"]
    if not succeeds(*pip, "install", "--quiet", "--constraint", "constraints.txt", "--editable", requirement):
        sys.exit("pip could not install Stepscope, for the reason above.")
    STAMP.write_text(f"{digest} {requirement}")


def quick_tests() -> list[str]:
    """The files and folders of the quick lane."""
    paths = [line for line in QUICK_TESTS.read_text().splitlines() if line and not line.startswith("#")]
    gone = [path for path in paths if not (ROOT / path).exists()]
    if gone:
        sys.exit(f"{QUICK_TESTS} names tests that do not exist: {', '.join(gone)}")
    return paths


def worker_options(arguments: list[str]) -> list[str]:
    """The options that make pytest use every core, or none if its `arguments` are better served by one process."""
    if any(map(NO_WORKERS.fullmatch, arguments)):
        return []
    named = {Path(argument.partition("::")[0]) for argument in arguments}
    paths = [path for path in named if os.path.exists(path) and path.resolve().is_relative_to(ROOT / "tests")]
    if len(paths) == 1 and paths[0].is_file():
        return []
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    # Tests often wait for a window, a process or a server, so one more worker than cores keeps the cores busy.
    # With work stealing, a worker keeps to neighbouring tests, and so starts few of the servers.
    return ["-n", str(min(cores + 1, MAX_WORKERS)), "--dist", "worksteal"]


def run_tests(arguments: list[str]) -> int:
    if "--quick" in arguments:
        arguments = [each for each in arguments if each != "--quick"] + quick_tests()
    # The tests start hundreds of processes. Without bytecode, each would compile Stepscope anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    return exec_program("python", ["-m", "pytest", *worker_options(arguments), *arguments])


def exec_program(program: str, arguments: list[str]) -> int:
    command = [str(PROGRAMS / program), *arguments]
    if os.name == "posix":  # so that signals reach the program itself
        os.execv(command[0], command)
    return subprocess.call(command)


def main(command: str = "", *arguments: str) -> int:
    if command not in ("run", "test", "lint", "bench") or (command == "lint" and arguments):
        report(__doc__)
        return 0 if command in ("-h", "--help") else 2
    if sys.platform == "linux" and command != "lint":
        missing = missing_from_system(testing=command != "run")
        if missing:
            install_on_system(missing)
    install_project("." if command == "run" else FOR_TESTS)
    if command == "run":
        return exec_program("stepscope", list(arguments))
    os.chdir(ROOT)
    if command == "test":
        return run_tests(list(arguments))
    if command == "bench":
        return exec_program("python", ["-m", "tests.benchmarks", *arguments])
    failed = [" ".join(each) for each in LINTERS if not succeeds(str(PROGRAMS / each[0]), *each[1:])]
    if failed:
        report(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
