"""Sets Stepscope up in .venv, then runs, tests, lints or measures it.

python3 dev.py run [stepscope's arguments]
python3 dev.py test [--quick] [--lowest] [--versions] [--services] [pytest's arguments]
python3 dev.py lint
python3 dev.py bench [--help]

The tests use every core, unless you give -n. With one file, -k, -s, --lf or --pdb they run in one process.
With --quick only a selection runs, which covers every layer in about a minute.
With --lowest a selection, or the tests that you name, run in .venv-lowest, where each dependency is at its lower bound.
With --versions the frameworks' tests run on each version in tests/versions, or with --quick a selection does.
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
LOWEST_VENV = ROOT / ".venv-lowest"
FOR_TESTS = ".[dev]"
# Our newest test tools do not install beside the lower bounds of these extras, so --versions tests those.
FRAMEWORK_EXTRAS = ("agent-framework", "langgraph")
# Each of these must match the version of one of our dependencies, so beside its lowest it cannot keep its usual pin.
COMPANIONS = {
    "httpcore2",
    "jsonschema-specifications",
    "pandas",
    "psycopg-binary",
    "pydantic-core",
    "shiboken6",
}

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
TEST_PROGRAMS = {
    "Xvfb": "xvfb",
    "xdotool": "xdotool",
    "openbox": "openbox",
    "git": "git",
    "dbus-daemon": "dbus",
    "notify-send": "libnotify-bin",
}

LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])

QUICK_TESTS = ROOT / "tests" / "quick.txt"
LOWEST_TESTS = ROOT / "tests" / "lowest.txt"
VERSIONS_TESTS = ROOT / "tests" / "versions.txt"
QUICK_VERSIONS_TESTS = ROOT / "tests" / "versions_quick.txt"
# The contract suite on every version, and the rest of the list on the oldest ones. A -k of your own replaces it.
VERSIONS_FILTER = "test_contract.py or langgraph-0.6.0 or agent-framework-1.13"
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


def programs_of(environment: Path) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin")


def pip_of(environment: Path) -> list[str]:
    return [str(programs_of(environment) / "python"), "-m", "pip", "--disable-pip-version-check"]


def install_project(environment: Path, requirement: str, constraints: Path, *options: str) -> None:
    """What is installed for the tests also serves to run."""
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + constraints.read_bytes()).hexdigest()
    stamp = environment / "installed-from.sha256"
    if stamp.exists() and stamp.read_text() in (f"{digest} {requirement}", f"{digest} {FOR_TESTS}"):
        return
    report(f"Installing Stepscope in {environment}")
    options += ("--constraint", str(constraints.relative_to(ROOT)))
    if not succeeds(*pip_of(environment), "install", "--quiet", *options, "--editable", requirement):
        sys.exit("pip could not install Stepscope, for the reason above.")
    stamp.write_text(f"{digest} {requirement}")


def create_if_missing(environment: Path) -> None:
    if all(shutil.which(program, path=programs_of(environment)) for program in ("python", "pip")):
        return
    if importlib.util.find_spec("ensurepip") is None:
        install_on_system({"Python's venv module": f"python3.{sys.version_info.minor}-venv"})
    venv.create(environment, clear=True, symlinks=os.name != "nt", with_pip=True)


def package_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def pins_in(text: str) -> dict[str, str]:
    """The version of each package, from lines like `name==1.2`."""
    return {package_of(name): version for name, version in re.findall(r"^([\w.-]+)==(\S+)", text, re.MULTILINE)}


def lower_bounds() -> dict[str, str]:
    """The lowest version that pyproject.toml allows of each package that users get, with any extra but a framework."""
    import tomllib  # Older Pythons lack it.

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    left_out = ("dev", *FRAMEWORK_EXTRAS)
    extras = [
        each for name, extra in project["optional-dependencies"].items() if name not in left_out for each in extra
    ]
    bounds = {}
    for requirement in project["dependencies"] + extras:
        # The tests do not run on Windows.
        if package_of(requirement) == project["name"] or requirement.endswith("sys_platform == 'win32'"):
            continue
        bound = re.search(r"[>=]=\s*([\d.]+)", requirement)
        if bound is None:
            sys.exit(f"pyproject.toml gives no lower bound in {requirement}. Add one with >=.")
        bounds[package_of(requirement)] = bound[1]
    return bounds


def check_installed(environment: Path, versions: dict[str, str]) -> None:
    def without_zeros(version: str) -> str:
        return re.sub(r"(\.0)+$", "", version)

    installed = pins_in(subprocess.check_output([*pip_of(environment), "list", "--format=freeze"], text=True))
    wrong = [
        f"{name} is {installed.get(name, 'missing')}, not {version}"
        for name, version in versions.items()
        if without_zeros(installed.get(name, "")) != without_zeros(version)
    ]
    if wrong:
        sys.exit(f"In {environment}, {'; '.join(wrong)}. Delete the folder, and it is set up anew.")


def set_up_usual(requirement: str) -> None:
    create_if_missing(VENV)
    install_project(VENV, requirement, ROOT / "constraints.txt")


def set_up_lowest() -> None:
    """Our dependencies get their lower bounds. What they need in turn, and the tests' tools, keep their pins."""
    bounds = lower_bounds()
    usual = pins_in((ROOT / "constraints.txt").read_text())
    pins = {name: version for name, version in usual.items() if name not in COMPANIONS} | bounds
    create_if_missing(LOWEST_VENV)
    constraints = LOWEST_VENV / "constraints.txt"
    constraints.write_text("".join(f"{name}=={version}\n" for name, version in pins.items()))
    # The selection imports a small part of what is installed, so compiling it all would waste time.
    install_project(LOWEST_VENV, FOR_TESTS, constraints, "--no-compile")
    check_installed(LOWEST_VENV, bounds)


def tests_listed_in(file: Path) -> list[str]:
    tests = [line for line in file.read_text().splitlines() if line and not line.startswith("#")]
    gone = [test for test in tests if not (ROOT / test.partition("::")[0]).exists()]
    if gone:
        sys.exit(f"{file} names tests that do not exist: {', '.join(gone)}")
    return tests


def paths_named_in(arguments: list[str]) -> list[Path]:
    """The files and folders of tests among pytest's arguments."""
    named = {Path(argument.partition("::")[0]) for argument in arguments}
    return [path for path in named if os.path.exists(path) and path.resolve().is_relative_to(ROOT / "tests")]


def worker_options(arguments: list[str]) -> list[str]:
    """The options that make pytest use every core, or none if its `arguments` are better served by one process."""
    if any(map(NO_WORKERS.fullmatch, arguments)):
        return []
    paths = paths_named_in(arguments)
    if len(paths) == 1 and paths[0].is_file():
        return []
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    # Tests often wait for a window, a process or a server, so one more worker than cores keeps the cores busy.
    # With work stealing, a worker keeps to neighbouring tests, and so starts few of the servers.
    return ["-n", str(min(cores + 1, MAX_WORKERS)), "--dist", "worksteal"]


def run_tests(environment: Path, given: tuple[str, ...]) -> int:
    arguments = [each for each in given if each not in ("--quick", "--lowest", "--versions")]
    filters = []
    if "--versions" in given:
        os.environ["STEPSCOPE_TEST_VERSIONS"] = "last" if "--quick" in given else "all"
        if not paths_named_in(arguments):
            arguments += tests_listed_in(QUICK_VERSIONS_TESTS if "--quick" in given else VERSIONS_TESTS)
            filters = [] if "--quick" in given else ["-k", VERSIONS_FILTER]
    elif "--quick" in given:
        arguments += tests_listed_in(QUICK_TESTS)
    if "--lowest" in given and not paths_named_in(arguments):
        arguments += tests_listed_in(LOWEST_TESTS)
    # The tests start hundreds of processes. Without bytecode, each would compile Stepscope anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    return exec_program(environment, "python", ["-m", "pytest", *worker_options(arguments), *filters, *arguments])


def exec_program(environment: Path, program: str, arguments: list[str]) -> int:
    command = [str(programs_of(environment) / program), *arguments]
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
    if command == "test" and "--lowest" in arguments:
        environment = LOWEST_VENV
        set_up_lowest()
    else:
        environment = VENV
        set_up_usual("." if command == "run" else FOR_TESTS)
    if command == "run":
        return exec_program(environment, "stepscope", list(arguments))
    os.chdir(ROOT)
    if command == "test":
        return run_tests(environment, arguments)
    if command == "bench":
        return exec_program(environment, "python", ["-m", "tests.benchmarks", *arguments])
    failed = [" ".join(each) for each in LINTERS if not succeeds(str(programs_of(environment) / each[0]), *each[1:])]
    if failed:
        report(f"Failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
