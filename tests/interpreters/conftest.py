from tests.cli.conftest import in_own_folder, spawn, stepscope, windows  # noqa: F401
