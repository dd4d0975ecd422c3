"""The threads of LangGraph's savers, in a file and on a real server: listed, chosen, shown and gone on from."""

import asyncio
import contextlib
import sqlite3

import pytest

from stepscope.debug.navigation.navigator import HistoryNavigator
from tests.runners.frameworks import CASES

graphs = pytest.importorskip("tests.runners.workflows.langgraph_threads")

FILE = CASES["langgraph"].with_name("langgraph_threads.py")
FAILURE = {"executor": "pay/charge", "type": "ValueError", "message": "card 'gold' declined"}
REVIEWED = [[], ["__start__"], ["C++", "Go"], ["merge"], ["square"], ["file", "sign"]]


@pytest.fixture(params=["sqlite", "postgres"])
def location(request):
    return "theirs.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres").new_store()


def write_threads(location):
    with graphs.saver_at(location) as saver:
        graphs.write_threads(saver)
    return location


@pytest.fixture
def view(stepscope):
    def command(store, *arguments):
        result = stepscope(*arguments, "--store", store, "--json")
        assert result.status in (0, 3), result.err
        return result.json

    return command


def copy_of(store):
    with contextlib.closing(HistoryNavigator(store, create=False)) as navigator:
        return navigator.store


def workflows(runs):
    return [each["workflow"].removeprefix("thread ") for each in runs]


def texts(messages):
    return [each["content"] if isinstance(each, dict) else each[1] for each in messages]


def head_of(view, store, thread):
    return view(store, "show", view(store, "history", "--run", thread)[-1]["id"])


def test_threads_are_listed_and_each_shows_how_it_stands(location, view, stepscope):
    store = write_threads(location)
    runs = view(store, "runs")
    assert workflows(runs) == ["order-1", "review-1", "review-2", "chat"]
    assert [each["status"] for each in runs] == ["failed", "waiting", "finished", "finished"]
    assert view(store, "show", runs[0]["head"])["failures"] == [FAILURE]
    assert "pay/charge failed: ValueError: card" in stepscope("history", "--run", "order-1", "--store", store).err
    assert [each["port"] for each in view(store, "show", runs[1]["head"])["requests"]] == ["sign"]
    assert [each["executors"] for each in view(store, "history", "--run", runs[2]["id"])] == REVIEWED
    assert view(store, "show", "4", "--run", "review-2")["shared"] == {"log": ["C++", "Go", "merge", 4, 9]}
    refused = stepscope("history", "--run", "order-2", "--store", store)
    assert (refused.status, "no thread or run 'order-2'" in refused.err) == (2, True)


def test_only_the_newest_thread_and_those_that_are_chosen_are_copied(location, view):
    store = write_threads(location)
    newest = view(store, "history")
    assert workflows(view(copy_of(store), "runs")) == ["chat"]
    view(store, "history", "--run", "order-1")
    assert workflows(view(copy_of(store), "runs")) == ["chat", "order-1"]
    assert view(store, "history") == newest


def test_any_turn_goes_on_with_the_config_that_it_had(location, view):
    store = write_threads(location)
    assert texts(head_of(view, store, "chat")["shared"]["messages"]) == ["hi", "u7 said hi", "bye", "u8 said bye"]
    assert view(store, "show", "1")["config"] == {"configurable": {"thread_id": "chat", "user_id": "u7"}}
    for checkpoint, last in (("chat-1", "u7 said hi"), ("chat-3", "u8 said bye")):
        outputs = view(store, "rehydrate", f"{FILE}:chat", checkpoint)["outputs"]
        assert texts(outputs[0]["messages"])[-1] == last


def test_each_turn_shows_its_input(stepscope):
    listed = stepscope("history", "--run", "chat", "--store", write_threads("theirs.sqlite")).out
    assert [line.split()[1:] for line in listed.splitlines() if " input " in line] == [["3", "input", "user:", "bye"]]


def test_a_failed_thread_goes_on_once_the_cause_is_gone(location, view, monkeypatch):
    store = write_threads(location)
    head = head_of(view, store, "order-1")["id"]
    monkeypatch.setenv("CARD", "good")
    assert view(store, "rehydrate", f"{FILE}:payment", head)["outputs"] == [{"log": ["audit", "charged"]}]
    with graphs.saver_at(store) as saver:
        graphs.payment().compile(saver).invoke(None, graphs.thread("order-1"))
    shown = head_of(view, store, "order-1")
    assert "failures" not in shown and "went on after a failure" in shown["warnings"][0]


def test_a_thread_whose_error_handler_asks_waits_and_its_node_is_not_tried_again(view, monkeypatch):
    with graphs.saver_at("theirs.sqlite") as saver:
        graphs.rescued().compile(saver).invoke({"log": []}, graphs.thread("order"))
    assert [each["status"] for each in view("theirs.sqlite", "runs")] == ["waiting"]
    head = head_of(view, "theirs.sqlite", "order")
    assert [each["port"] for each in head["requests"]] == ["charge"]
    monkeypatch.setenv("CARD", "good")
    done = view("theirs.sqlite", "rehydrate", f"{FILE}:rescued", head["id"], "--answer", "refund")
    assert done["outputs"] == [{"log": ["audit", "refund"]}]


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_conversation_that_is_stored_as_changes_is_shown_whole_and_rebuilt_exactly(location, durability, view):
    with graphs.saver_at(location) as saver:
        graph = graphs.agent().compile(saver)
        for said in ("one", "two", "three", "forget", "four"):
            turn = {"messages": [graphs.HumanMessage(said)]}
            last = graph.invoke(turn, graphs.thread("t"), durability=durability)
        states = [each.values for each in graph.get_state_history(graphs.thread("t"))][::-1]
    checkpoints = view(location, "history")
    shown = [view(location, "show", each["id"]) for each in checkpoints]
    assert [(texts(each["shared"].get("messages", [])), each["shared"].get("files", {})) for each in shown] == [
        ([message.content for message in each["messages"]], each["files"]) for each in states
    ]
    assert any("key total, so its value is an estimate" in each for each in shown[-1]["warnings"])
    if durability == "sync":
        run = view(location, "rehydrate", f"{FILE}:agent", checkpoints[-2]["id"], "--set", "shared.files.one=edited")
        assert texts(run["outputs"][0]["messages"]) == [each.content for each in last["messages"]]
        assert (run["outputs"][0]["total"], run["outputs"][0]["files"]) == (41, last["files"] | {"one": "edited"})
        assert "warnings" not in view(location, "show", view(location, "history")[-1]["id"])


def test_a_graph_that_a_node_invoked_is_gone_on_from(view):
    with graphs.saver_at("theirs.sqlite") as saver:
        graphs.delegating().compile(saver).invoke({"messages": ["hi"]}, graphs.thread("t", user_id="u7"))
    assert view("theirs.sqlite", "history")[2]["executors"] == ["delegate/__start__"]
    run = view("theirs.sqlite", "rehydrate", f"{FILE}:delegating", "2")
    assert texts(run["outputs"][0]["messages"]) == ["hi", "u7 said hi"]


def test_a_transcript_is_put_together_from_its_writes(view):
    """Neither saver stores transcripts, so this one keeps only the pointer, as one that does has it."""
    from langgraph.checkpoint.serde.types import _TranscriptRef, _TranscriptWrite

    with graphs.saver_at("theirs.sqlite") as saver:
        put = saver.put

        def put_pointer(config, checkpoint, *rest):
            values = dict(checkpoint["channel_values"])
            if isinstance(write := values.get("messages"), _TranscriptWrite):
                values["messages"] = _TranscriptRef(write.transcript_id, write.head)
            return put(config, checkpoint | {"channel_values": values}, *rest)

        saver.put = put_pointer
        graphs.transcript().compile(saver).invoke({"messages": [("user", "hi")]}, graphs.thread("t"))
    assert texts(view("theirs.sqlite", "show", "2")["shared"]["messages"]) == ["hi", "nobody said hi"]
    run = view("theirs.sqlite", "rehydrate", f"{FILE}:transcript", "1")
    assert texts(run["outputs"][0]["messages"]) == ["hi", "nobody said hi"]


def test_changes_whose_beginning_is_gone_are_not_gone_on_from(stepscope):
    with graphs.saver_at("theirs.sqlite") as saver:
        graphs.agent().compile(saver).invoke({"messages": ["one"]}, graphs.thread("t"))
        with saver.cursor() as cursor:
            cursor.execute("DELETE FROM checkpoints WHERE parent_checkpoint_id IS NULL")
    refused = stepscope("rehydrate", f"{FILE}:agent", "1", "--store", "theirs.sqlite")
    assert (refused.status, "only the changes of the key messages" in refused.err) == (2, True)


def test_a_secret_in_the_config_is_not_copied(view, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "shop-0123456789")
    config = graphs.thread("t", shop="shop-0123456789", api_key="unknown-0123456789")
    with graphs.saver_at("theirs.sqlite") as saver:
        graphs.chat().compile(saver).invoke({"messages": ["hi"]}, config)
    shown = view("theirs.sqlite", "show", "1")["config"]["configurable"]
    assert shown == {"thread_id": "t", "shop": "${SHOP_TOKEN}", "api_key": "${not stored}"}


def test_tasks_are_told_apart_in_the_layout_of_older_savers(location, view, request):
    store = write_threads(location)
    if "://" in store:
        request.getfixturevalue("postgres").sql("ALTER TABLE checkpoint_writes DROP COLUMN task_path", store)
    else:
        with contextlib.closing(sqlite3.connect(store)) as database:
            database.execute("ALTER TABLE writes DROP COLUMN task_path")
    assert head_of(view, store, "order-1")["failures"] == [FAILURE]
    assert [each["port"] for each in head_of(view, store, "review-1")["requests"]] == ["sign"]
    sent = view(store, "show", "4", "--run", "review-2")["messages"]
    assert {(each["source"], *each["data"]["log"]) for each in sent} == {("square", 4), ("square", 9)}


def test_a_copy_is_made_again_when_its_thread_changes_and_one_with_a_note_stays(view):
    store = write_threads("theirs.sqlite")
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.execute("UPDATE writes SET channel = 'not yet' WHERE channel = '__error__'")
        before = view(store, "runs")
        with contextlib.closing(HistoryNavigator(store, create=False)) as navigator:
            navigator.mark(before[0]["head"], text="Look here")
        database.execute("UPDATE writes SET channel = '__error__' WHERE channel = 'not yet'")
    with graphs.saver_at(store) as saver:
        graphs.review().compile(saver).invoke(graphs.Command(resume="no"), graphs.thread("review-1"))
        saver.delete_thread("chat")
    after = view(store, "runs")
    assert sorted(zip(workflows(after), (each["status"] for each in after), strict=True)) == [
        *[("order-1", "failed"), ("order-1", "paused"), ("review-1", "finished"), ("review-2", "finished")]
    ]
    assert before[0]["id"] in [each["id"] for each in after]


def test_the_copies_of_the_first_release_gain_the_failure_and_the_config_under_the_same_ids(view, monkeypatch):
    store = write_threads("theirs.sqlite")
    with monkeypatch.context() as as_released:
        as_released.setattr("stepscope.adapters.copying._REVISION", "unused")
        as_released.setattr("stepscope.adapters.langgraph.saved_checkpoint.stored_form", lambda *_: {})
        as_released.setattr("stepscope.adapters.langgraph.store_reader._failures_in", lambda _: [])
        before = view(store, "runs")
    assert before[0]["status"] == "paused"
    assert view(store, "show", before[0]["head"])["failures"] == [FAILURE]
    assert all("config" in view(store, "show", each["head"]) for each in before)
    assert [each["id"] for each in view(store, "runs")] == [each["id"] for each in before]


def test_a_thread_that_cannot_be_read_hides_no_other(stepscope, view):
    store = write_threads("theirs.sqlite")
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as database:
        database.execute("UPDATE checkpoints SET type = 'msgpack+aes' WHERE thread_id = 'chat'")
    refused = stepscope("history", "--store", store)
    assert (refused.status, "encrypted" in refused.err) == (2, True)
    assert head_of(view, store, "order-1")["failures"] == [FAILURE]


def test_many_threads_are_listed_without_being_read(postgres, view, stepscope):
    store = write_threads(postgres.new_store())
    with graphs.saver_at(store) as saver:
        graph = graphs.chat().compile(saver)
        for number in range(30):
            graph.invoke({"messages": ["hi"]}, graphs.thread(f"user-{number}"))
    runs = view(store, "runs")
    assert [(each["id"], each["status"], each["step"]) for each in runs[:3]] == [
        *[("order-1", "failed", None), ("review-1", "waiting", None), ("review-2", None, None)]
    ]
    assert (len(runs), runs[-1]["workflow"], runs[-1]["status"]) == (34, "thread user-29", "finished")
    assert runs[0]["updated"] <= runs[-1]["started"] and runs[0]["updated"][:4] == runs[-1]["started"][:4]
    assert "user-28" in stepscope("runs", "--store", store).out
    assert workflows(view(copy_of(store), "runs")) == ["user-29"]


def test_a_role_that_can_only_select_is_enough_and_its_password_is_kept_nowhere(postgres, stepscope, tmp_path):
    store = write_threads(postgres.new_store())
    ((schema,),) = postgres.sql("SELECT current_schema()", store)
    postgres.sql(
        f"CREATE ROLE {schema} LOGIN PASSWORD 'only-reading'; ALTER ROLE {schema} SET search_path = {schema};"
        f"GRANT USAGE ON SCHEMA {schema} TO {schema}; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {schema};"
        f"ALTER ROLE {schema} SET default_transaction_read_only = on"
    )
    url = f"postgresql://{schema}:only-reading@127.0.0.1:{postgres.port}/postgres"
    results = [stepscope(*words, "--store", url) for words in (["runs"], ["rehydrate", f"{FILE}:chat", "1"])]
    assert [each.status for each in results] == [0, 0]
    assert not any("only-reading" in each.out + each.err for each in results)
    with open(copy_of(url), "rb") as copy:
        assert b"only-reading" not in copy.read()


def test_nothing_is_created_beside_a_saver_and_a_store_that_is_there_comes_first(postgres, stepscope, view):
    store = write_threads(postgres.new_store())
    tables = "SELECT relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY 1"
    before = postgres.sql(tables, store)
    view(store, "run", f"{FILE}:chat", "--input", "hi")
    assert postgres.sql(tables, store) == before
    assert stepscope("copy", view(store, "runs")[-1]["id"], store, "--store", store).status == 0
    assert len(view(store, "runs")) == 1 and "view=threads" in stepscope("runs", "--store", store).err
    assert len(view(f"{store}&view=threads", "runs")) == 4
    assert "no checkpointer's tables" in stepscope("runs", "--store", f"{postgres.new_store()}&view=threads").err


@pytest.mark.filterwarnings("ignore:.*Shallow.*deprecated")
def test_the_shallow_and_the_async_saver_are_read(postgres, view):
    from langgraph.checkpoint.postgres import ShallowPostgresSaver
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    shallow = postgres.new_store()
    with ShallowPostgresSaver.from_conn_string(shallow) as saver:
        saver.setup()
        graphs.write_threads(saver)
    assert [each["status"] for each in view(shallow, "runs")] == ["failed", "waiting", "finished", "finished"]
    assert len(view(shallow, "show", "0")["shared"]["messages"]) == 4
    run = view(shallow, "rehydrate", f"{FILE}:review", "review-1-1", "--answer", "yes")
    assert run["outputs"] == [{"log": ["C++", "Go", "merge", 4, 9, "file", "yes"]}]

    async def write(url):
        async with AsyncPostgresSaver.from_conn_string(url) as saver:
            await saver.setup()
            await graphs.chat().compile(saver).ainvoke({"messages": ["hi"]}, graphs.thread("t"))

    asyncio.run(write(store := postgres.new_store()))
    assert texts(view(store, "show", "2")["shared"]["messages"]) == ["hi", "nobody said hi"]
