"""What a failing step prints, logs and raises is stored without its secrets, on each engine."""

from collections import deque

import pytest

from stepscope.history.records import Note
from stepscope.runners.temporal.live_output import take_batch
from stepscope.runtime.live_output import OutputChunk
from tests.runners import dialects
from tests.stored_text import text_of_records
from tests.workflow_files import write_workflow

CARELESS = """
def careless():
    key = os.environ["SHOP_KEY"]
    print({"key": key.encode()})
    logging.getLogger("shop").warning("connecting to %s", os.environ["DATABASE_URL"])
    try:
        {}[key]
    except KeyError as error:
        raise ConnectionError("amqp://guest:" + "Zq7" + "x2@queue", os.environ["DATABASE_URL"]) from error
"""


@pytest.mark.parametrize("name", ["NATIVE", "AGENT_FRAMEWORK", "LANGGRAPH"])
async def test_a_failure_is_stored_without_its_secrets(embedded, tmp_path, name, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "Zq7x\\é'\"-long")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:Zq7x@db/shop")
    dialect = getattr(dialects, name)
    source = CARELESS + dialect.failing.replace("1 / 0", "careless()")
    await embedded.started(write_workflow(tmp_path, source), dialect.input(1))
    live = await embedded.runner.advance(None)
    assert "amqp://guest:${password}@queue" in live.reason
    stored = text_of_records(embedded.record_store)
    assert "KeyError: '${SHOP_KEY}'" in stored and "Zq7x" not in stored


def test_a_fleet_publishes_no_secret_that_is_streamed_in_pieces(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "Zq7x-long-key")
    waiting = deque()
    published = []
    for piece in ("The key is Zq", "7x-lo", "ng-key, not Zq"):
        waiting += [OutputChunk(1, "agent", Note("stream", piece)), OutputChunk(1, "agent", Note("stdout", "."))]
        published += take_batch(waiting, is_last=False)
    published += take_batch(waiting, is_last=True)
    assert (
        "".join(each.note.text for each in published if each.note.kind == "stream") == "The key is ${SHOP_KEY}, not Zq"
    )
