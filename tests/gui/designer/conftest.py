import pytest


@pytest.fixture
def author(qt_run, qtbot, qapp, tmp_path, monkeypatch):
    """Somebody at the window who draws, with `tmp_path` as the current folder."""
    from tests.gui.designer.author import Author

    monkeypatch.chdir(tmp_path)
    return Author(qapp)
