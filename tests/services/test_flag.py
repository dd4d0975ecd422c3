"""What becomes of a test that needs a service, on a machine that has none."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services.common import ServiceError, made_once, running


def outcome(tmp_path, *flags):
    environment = {**os.environ, "PATH": str(tmp_path), "STEPSCOPE_SERVICES": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "pytest", "-rs", "tests/services/test_llama.py", "-k", "streams", *flags]
    root = Path(__file__).parents[2]
    return subprocess.run(
        [*command, "-p", "no:cacheprovider"], cwd=root, env=environment, capture_output=True, text=True
    )


def test_without_the_flag_it_is_skipped_with_a_reason(tmp_path):
    done = outcome(tmp_path)
    assert (done.returncode, (tmp_path / "cache").exists()) == (0, False)
    assert "needs llama-server with SmolLM2: run python3 dev.py test --services" in done.stdout


def test_with_the_flag_it_fails_and_says_what_is_missing(tmp_path):
    done = outcome(tmp_path, "--services")
    assert done.returncode == 1
    assert "with micromamba, which is not on the PATH" in done.stdout


def test_a_set_up_that_was_cut_off_is_done_again_and_a_whole_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("STEPSCOPE_SERVICES", str(tmp_path))

    def cut_off(path):
        path.mkdir()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        made_once("thing", cut_off)
    assert made_once("thing", Path.mkdir) == made_once("thing", cut_off) == tmp_path / "thing"


def test_a_server_that_dies_at_once_fails_with_what_it_said(tmp_path):
    command = [sys.executable, "-c", "raise SystemExit('no such model')"]
    with pytest.raises(ServiceError, match="no such model"), running(command, lambda: False, tmp_path / "log"):
        pass
