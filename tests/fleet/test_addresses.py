"""A store's URL is split from its password, however that was typed. No server is needed."""

import subprocess
import sys

import pytest

import stepscope as ss
from stepscope.history.stores.postgres_address import is_address, split


@pytest.mark.parametrize(
    ("typed", "shown", "password"),
    [
        ("postgresql://ann:hunter2@db:5433/runs", "postgresql://ann@db:5433/runs", "hunter2"),
        (" POSTGRES://ann:a%2Fb%20c@db/runs\n", "postgres://ann@db/runs", "a/b c"),
        ("postgresql://ann:p@ss/w:rd#@db/runs", "postgresql://ann@db/runs", "p@ss/w:rd#"),
        ("postgresql://ann:why?not=so@db/runs", "postgresql://ann@db/runs", "why?not=so"),
        ("postgresql://ann:p@ss?word@db/runs", "postgresql://ann@db/runs", "p@ss?word"),
        ("postgresql://ann:123?word@db/runs", "postgresql://ann@db/runs", "123?word"),
        ("postgresql://db/runs?password=a@b&sslmode=require", "postgresql://db/runs?sslmode=require", "a@b"),
        ("postgresql://db:1/runs?user=ann@corp", "postgresql://db:1/runs?user=ann@corp", None),
        ("postgresql://ann@corp:pw@[::1]:1,db:2/runs", "postgresql://ann%40corp@[::1]:1,db:2/runs", "pw"),
        ("postgresql:///runs", "postgresql:///runs", None),
    ],
)
def test_the_password_is_taken_out(typed, shown, password):
    url, secrets = split(typed)
    assert (url, secrets.get("password")) == (shown, password)
    assert split(url) == (url, {})


@pytest.mark.parametrize(
    "typed",
    [
        "postgresql:/ann:hunter2@db/runs",
        "postgresql+psycopg://ann:hunter2@db/runs",
        "jdbc:postgresql://db/runs?password=hunter2",
        "mysql://ann:hunter2@db/runs",
        "postgresql://ann:hunter2/runs",
        "user=ann password=hunter2 host=db",
    ],
)
def test_a_mistyped_url_is_refused_without_being_repeated(typed):
    assert is_address(typed)
    with pytest.raises(ss.StepscopeError, match="postgresql://USER@HOST:PORT/DATABASE") as refusal:
        split(typed)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("path", ["postgres", "postgres.db", "runs/host=a.db", "C:\\runs.db"])
def test_a_path_is_no_address(path):
    assert not is_address(path)


@pytest.mark.parametrize(
    ("module", "statement", "extra"),
    [
        ("psycopg", "ss.CheckpointManager.postgres('postgresql://127.0.0.1:9/none')", "postgres"),
        ("temporalio", "import stepscope.runners.temporal.runner", "temporal"),
    ],
)
def test_without_its_extra_the_rest_works_and_this_says_what_to_install(module, statement, extra):
    source = f"import sys; sys.modules[{module!r}] = None; import stepscope as ss, stepscope.cli.main; {statement}"
    said = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stderr
    assert said.endswith(f"Install it with: pip install 'stepscope[{extra}]'\n")
