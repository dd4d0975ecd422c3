import pytest

from tests.agents.fake_model import FakeModel


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with FakeModel() as server:
        yield server


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def stream(request):
    return request.param
