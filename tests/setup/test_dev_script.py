import importlib.util
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from stepscope.adapters.registry import FRAMEWORKS
from tests.versions.environments import pin_files, python_version_of

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses shell scripts as stubs of the system's programs")


@pytest.fixture
def checkout(tmp_path):
    """dev.py beside an environment whose programs only write down how they were called."""
    for name in ("dev.py", "pyproject.toml", "constraints.txt"):
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    for name in ("python", "pip", "stepscope", "ruff", "mypy", "lint-imports"):
        write_stub(tmp_path / ".venv" / "bin" / name, tmp_path / "calls")
    write_stub(tmp_path / "system" / "env", tmp_path / "calls")
    return tmp_path


def write_stub(path, log, status=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho {path.name} "$@" >> "{log}"\nexit {status}\n')
    path.chmod(0o755)


def calls(checkout):
    log = checkout / "calls"
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return lines


def dev(checkout, *arguments):
    command = [sys.executable, checkout / "dev.py", *arguments]
    return subprocess.run(command, env={"PATH": str(checkout / "system")}, capture_output=True, text=True)


def imported(file):
    spec = importlib.util.spec_from_file_location("dev", file)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    return script


INSTALL = "python -m pip --disable-pip-version-check install --quiet --constraint constraints.txt --editable"


def test_it_installs_once_and_again_only_when_the_requirements_change(checkout):
    assert dev(checkout, "run", "example:guess").stdout == ""
    assert calls(checkout) == [f"{INSTALL} .", "stepscope example:guess"]
    dev(checkout, "run")
    assert calls(checkout) == ["stepscope"]
    for name in ("pyproject.toml", "constraints.txt"):
        (checkout / name).write_text("# changed\n")
        dev(checkout, "run")
        assert calls(checkout) == [f"{INSTALL} .", "stepscope"]


def test_only_tests_and_linters_bring_the_extras_and_running_keeps_them(checkout):
    dev(checkout, "run")
    calls(checkout)
    dev(checkout, "test", "--services", "-k", "guess")
    assert calls(checkout) == [f"{INSTALL} .[dev]", "python -m pytest --services -k guess"]
    for command in ("run", "lint", "test"):
        dev(checkout, command)
    assert [call for call in calls(checkout) if "pip" in call] == []


@pytest.fixture
def pytest_call(checkout):
    """Gives `dev.py test` these arguments in a checkout with two test files. Returns the arguments that pytest got."""
    (checkout / "tests").mkdir()
    for name in ("test_a.py", "test_b.py"):
        (checkout / "tests" / name).touch()
    (checkout / "tests/quick.txt").write_text("# A comment\ntests/test_a.py\ntests/test_b.py\n")

    def call(arguments):
        assert dev(checkout, "test", *arguments.split()).returncode == 0
        return calls(checkout)[-1].removeprefix("python -m pytest").strip()

    return call


@pytest.mark.parametrize(
    "arguments", ["", "--services", "-x", "-rs --color=no", "tests", "tests/test_a.py tests/test_b.py"]
)
def test_the_tests_run_in_several_workers(pytest_call, arguments):
    assert re.fullmatch(f"-n [2-8] --dist worksteal ?{arguments}", pytest_call(arguments))


@pytest.mark.parametrize(
    "arguments",
    ["tests/test_a.py", "tests/test_a.py::one tests/test_a.py::two", "-n 5", "-n0", "-xs", "--pdb", "--capture=no"],
)
def test_one_file_a_debugger_or_the_users_own_number_adds_no_workers(pytest_call, arguments):
    assert pytest_call(arguments) == arguments


def test_the_quick_lane_runs_its_list_and_refuses_to_run_without_part_of_it(pytest_call, checkout):
    assert pytest_call("--quick -x").endswith("worksteal -x tests/test_a.py tests/test_b.py")
    (checkout / "tests/test_b.py").unlink()
    done = dev(checkout, "test", "--quick")
    assert (done.returncode, calls(checkout)) == (1, [])
    assert "names tests that do not exist: tests/test_b.py" in done.stderr


def test_the_versions_lane_runs_its_list_or_the_short_one_or_what_is_named(pytest_call, checkout):
    (checkout / "tests/versions.txt").write_text("tests/test_a.py\n")
    (checkout / "tests/versions_quick.txt").write_text("tests/test_a.py::one\n")
    python = checkout / ".venv/bin/python"
    python.write_text(python.read_text().replace('"$@"', '"$@" $STEPSCOPE_TEST_VERSIONS'))
    assert re.fullmatch(r"-k test_contract.py or .* -n0 tests/test_a.py all", pytest_call("--versions -n0"))
    assert pytest_call("--versions --quick -n0") == "-n0 tests/test_a.py::one last"
    assert pytest_call("--versions tests/test_b.py") == "tests/test_b.py all"


@pytest.mark.parametrize("framework", FRAMEWORKS, ids=lambda each: each.extra)
def test_a_frameworks_extra_its_messages_and_the_versions_lane_have_one_range(framework):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (requirement,) = project["optional-dependencies"][framework.extra]
    major, minor = framework.tested.split(".")
    assert requirement == f"{framework.distribution}>={framework.oldest},<{major}.{int(minor) + 1}"
    script = imported(ROOT / "dev.py")
    pinned = [script.pins_in(file.read_text()).get(framework.distribution, "") for file in pin_files("all")]
    assert f"{framework.oldest}.0" in pinned
    assert script.pins_in((ROOT / "constraints.txt").read_text())[framework.distribution] in pinned


def test_the_short_versions_lane_has_each_python_and_only_plain_pins():
    assert set(map(python_version_of, pin_files("last"))) == {"3.11", "3.12", "3.13", "3.14"}
    for file in pin_files("all"):
        assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in file.read_text().splitlines()[1:])


def test_the_quick_lane_has_tests_of_every_layer():
    def folder_of(path):
        return path.relative_to(ROOT / "tests").parts[0]

    listed = [ROOT / line for line in (ROOT / "tests/quick.txt").read_text().splitlines() if line.startswith("tests")]
    assert [path for path in listed if not path.exists()] == []
    folders = set(map(folder_of, ROOT.glob("tests/*/test_*.py")))
    assert folders - set(map(folder_of, listed)) <= {"benchmarks", "fleet", "manual", "services", "setup"}


def test_a_failed_install_starts_nothing_and_is_tried_again(checkout):
    write_stub(checkout / ".venv/bin/python", checkout / "calls", status=1)
    for _ in range(2):
        done = dev(checkout, "run")
        assert (done.returncode, len(calls(checkout))) == (1, 1)
        assert "pip could not install" in done.stderr


def test_lint_runs_every_linter_and_names_those_that_fail(checkout):
    write_stub(checkout / ".venv/bin/mypy", checkout / "calls", status=1)
    done = dev(checkout, "lint")
    assert calls(checkout)[1:] == ["ruff check", "ruff format --check", "mypy", "lint-imports"]
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "Failed: mypy")


def test_an_unknown_command_gets_the_usage(checkout):
    done = dev(checkout, "tset")
    assert (done.returncode, calls(checkout)) == (2, [])
    assert "python3 dev.py test" in done.stderr


def test_an_old_python_is_told_so():
    script = "import runpy, sys; sys.version_info = (3, 10); runpy.run_path(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, ROOT / "dev.py"], capture_output=True, text=True)
    assert done.stderr.startswith("Stepscope needs Python 3.11 or later")


@pytest.mark.parametrize(("user", "sudo_status", "installs"), [(0, 1, True), (1000, 0, True), (1000, 1, False)])
def test_system_packages_are_installed_if_it_may_or_else_the_command_is_printed(
    checkout, user, sudo_status, installs, monkeypatch, capfd
):
    write_stub(checkout / "system/apt-get", checkout / "calls")
    write_stub(checkout / "system/sudo", checkout / "calls", sudo_status)
    monkeypatch.setenv("PATH", str(checkout / "system"))
    monkeypatch.setattr("os.geteuid", lambda: user)
    script = imported(checkout / "dev.py")
    script.QT_LIBRARIES["libabsent.so.1"] = "libabsent1"

    assert "xvfb" not in script.missing_from_system(testing=False).values()
    script.install_on_system(script.missing_from_system(testing=True))
    command = re.compile(r"apt-get install -y .*libabsent1.* xvfb xdotool openbox")
    assert any(map(command.search, calls(checkout))) == installs
    assert bool(command.search(capfd.readouterr().err)) != installs


def test_every_requirement_has_a_plain_pin():
    def name(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    pins = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for extra in project["optional-dependencies"].values() for each in extra if "stepscope[" not in each]
    required = [each for each in project["dependencies"] + extras if ";" not in each]
    assert set(map(name, required)) - set(map(name, pins)) == set()


PROJECT = """\
[project]
name = "stepscope"
dependencies = ["Some_Lib>=1.2,!=1.3,<2", "exact==0.3.1", "pydantic>=2", "tzdata; sys_platform == 'win32'"]

[project.optional-dependencies]
store = ["driver[binary]>=3.2.1"]
fleet = ["stepscope[store]"]
dev = ["stepscope[fleet]", "pytest"]
"""
USUAL_PINS = "# A comment\nsome-lib==1.9\npydantic==2.9\npydantic_core==2.50\npytest==9.0\n"
LOWEST = ["Some_Lib==1.2.0", "exact==0.3.1", "pydantic==2.0", "driver==3.2.1"]


@pytest.fixture
def lowest(checkout):
    """Runs `dev.py test --lowest` on a small project, whose pip lists these packages as installed."""
    (checkout / "pyproject.toml").write_text(PROJECT)
    (checkout / "constraints.txt").write_text(USUAL_PINS)
    (checkout / "tests").mkdir()
    for name in ("test_a.py", "test_b.py"):
        (checkout / "tests" / name).touch()
    (checkout / "tests/lowest.txt").write_text("tests/test_a.py::one\n")
    programs = checkout / ".venv-lowest/bin"

    def run(installed, *arguments):
        for name in ("python", "pip"):
            write_stub(programs / name, checkout / "calls")
        listing = "; ".join(f"echo {each}" for each in installed)
        script = (programs / "python").read_text().replace("echo python", "echo lowest")
        (programs / "python").write_text(script.replace("exit", f"{listing}; exit"))
        return dev(checkout, "test", "--lowest", *arguments)

    return run


def test_the_lowest_lane_pins_every_declared_bound_in_an_environment_of_its_own(lowest, checkout):
    assert lowest(LOWEST, "-x").returncode == 0
    install, _, tests = calls(checkout)
    assert re.fullmatch(r"lowest .* install .* --constraint .venv-lowest/constraints.txt --editable \.\[dev]", install)
    assert tests == "lowest -m pytest -x tests/test_a.py::one"
    pins = (checkout / ".venv-lowest/constraints.txt").read_text().split()
    assert sorted(pins) == ["driver==3.2.1", "exact==0.3.1", "pydantic==2", "pytest==9.0", "some-lib==1.2"]


def test_the_lowest_lane_runs_the_tests_that_are_named_instead_of_its_list(lowest, checkout):
    lowest(LOWEST, "tests/test_b.py")
    assert calls(checkout)[-1] == "lowest -m pytest tests/test_b.py"


def test_the_lowest_lane_follows_a_changed_bound(lowest, checkout):
    lowest(LOWEST)
    calls(checkout)
    (checkout / "pyproject.toml").write_text(PROJECT.replace(">=1.2", ">=1.4"))
    assert lowest(["some-lib==1.4", *LOWEST[1:]]).returncode == 0
    assert " install " in calls(checkout)[0]
    assert "some-lib==1.4" in (checkout / ".venv-lowest/constraints.txt").read_text().split()


def test_the_lowest_lane_runs_no_test_on_other_versions(lowest, checkout):
    done = lowest(["some-lib==1.20", *LOWEST[1:3]])
    assert done.returncode == 1
    assert "some-lib is 1.20, not 1.2; driver is missing, not 3.2.1" in done.stderr
    assert [call for call in calls(checkout) if "pytest" in call] == []


def test_the_lowest_lane_refuses_a_dependency_without_a_lower_bound(lowest, checkout):
    (checkout / "pyproject.toml").write_text(PROJECT.replace(">=3.2.1", "<4"))
    done = lowest(LOWEST)
    assert (done.returncode, calls(checkout)) == (1, [])
    assert "no lower bound in driver[binary]<4" in done.stderr


def test_the_lowest_lane_has_tests_for_every_dependency():
    script = imported(ROOT / "dev.py")
    comments = [line for line in script.LOWEST_TESTS.read_text().splitlines() if line.startswith("# ")]
    named = {name for line in comments for name in line.removeprefix("# ").split(", ")}
    assert set(script.lower_bounds()) - named == set()
    for test in script.tests_listed_in(script.LOWEST_TESTS):
        file, _, function = test.partition("::")
        assert not function or f"def {function}(" in (ROOT / file).read_text(encoding="utf-8")
