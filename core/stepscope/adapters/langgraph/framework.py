"""What Stepscope knows of LangGraph without importing it."""

import contextlib
import os
import sqlite3
from pathlib import Path

from stepscope.adapters.framework import Framework, beginning_of


def _find_store(path: Path) -> Path | None:
    """The file of a SqliteSaver."""
    return path if os.path.isfile(path) and _is_graph_database(path) else None


def _is_graph_database(file: Path) -> bool:
    """Through SQLite, since closing the file in any other way would drop the locks that this process has on it."""
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error:
        tables = set()
    if tables:
        return {"checkpoints", "writes"} <= tables
    return b"CREATE TABLE checkpoints" in beginning_of(Path(f"{file}-wal"))


LANGGRAPH = Framework(
    name="LangGraph",
    extra="langgraph",
    module="langgraph",
    distribution="langgraph",
    oldest="0.6",
    tested="1.3",
    import_prefixes=("langgraph", "langchain.agents", "deepagents"),
    workflow_types=("StateGraph", "CompiledStateGraph", "CompiledGraph", "Pregel"),
    builder_suffixes=(
        "StateGraph",
        "create_agent",
        "create_react_agent",
        "create_deep_agent",
        "create_supervisor",
        "create_swarm",
    ),
    find_store=_find_store,
    config_types=("RunnableConfig",),
    call_hooks=(
        ("langchain_core.tools.base", "stepscope.adapters.langgraph.calls.tools"),
        ("langchain_core.language_models.chat_models", "stepscope.adapters.langgraph.calls.chat_models"),
        ("langchain_openai.chat_models.base", "stepscope.adapters.langgraph.calls.stream_usage"),
        ("langgraph.graph.state", "stepscope.adapters.langgraph.calls.node_makers"),
        ("langgraph.types", "stepscope.adapters.langgraph.calls.interrupts"),
    ),
)
