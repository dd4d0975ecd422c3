"""The commands that read history and run no code: runs, history, show and diff."""

import contextlib
import os
from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile
from typing import Annotated, Any

import typer

from stepscope.adapters.common.stored_runs import StoredThread, name_of_thread
from stepscope.adapters.targets import VIEWED
from stepscope.adapters.viewing import framework_in_database
from stepscope.cli.common import (
    CheckpointArgument,
    JsonOption,
    RunOption,
    StoreOption,
    chosen_checkpoint,
    chosen_run,
    run_store_command,
)
from stepscope.cli.output import CommandOutput
from stepscope.debug.navigation.navigator import HistoryNavigator
from stepscope.debug.queries.differences import Difference, differences, in_context, joins_of, line_pairs, requests_of
from stepscope.debug.queries.long_term_store import store_as_json, store_as_text
from stepscope.debug.queries.provenance import routes_of, sender_of
from stepscope.debug.queries.step_log import log_of
from stepscope.debug.queries.summaries import summary_of
from stepscope.errors import DamagedError
from stepscope.graph.topology import child_of
from stepscope.history.document import CheckpointData
from stepscope.history.ids import request_id, split_checkpoint_id
from stepscope.history.records import TopologyRecord
from stepscope.history.runs import RunInfo
from stepscope.history.stores.postgres_address import VIEW_THREADS, is_address
from stepscope.history.value_paths import ValuePath
from stepscope.runtime.options import shown_options, stored_options
from stepscope.values.display import plain, preview
from stepscope.values.tree import MISSING

_WIDTH = 200
_CONTEXT_LINES = 2


def runs(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List the runs in a store, oldest first."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        viewed = navigator.viewed
        listed: Sequence[RunInfo | StoredThread] = []
        if viewed and viewed.has_threads:
            listed = viewed.overview(copy_a_file=as_json)
            navigator.refresh()
        ids = {each.id for each in listed if isinstance(each, RunInfo)}
        others = [info for info in navigator.catalog.runs.values() if info.id not in ids]
        earlier_copies = list(takewhile(lambda info: info.record.target.startswith(VIEWED), others))
        listed = [*earlier_copies, *listed, *others[len(earlier_copies) :]]
        alike = {(each.record.workflow, each.record.target): each for each in listed if isinstance(each, RunInfo)}
        names = {(workflow, target or None): _name_of(navigator, info) for (workflow, target), info in alike.items()}
        run_names = navigator.catalog.names
        entries = [_entry_of(each, navigator.source) for each in listed]
        for entry in entries:
            entry["name"] = run_names.get(entry["id"])
        output.document = entries
        if not as_json:
            rows = [
                (
                    entry["id"],
                    names.get((entry["workflow"], entry["target"]), entry["workflow"]),
                    (entry["status"] or "").replace("_", " "),
                    "" if entry["step"] is None else str(entry["step"]),
                    (entry["started"] or entry.get("updated") or "")[:16].replace("T", " "),
                    *([entry["name"] or ""] if run_names else []),
                )
                for entry in entries
            ]
            headings = ("RUN", "WORKFLOW", "STATUS", "STEP", "STARTED", *(["NAME"] if run_names else []))
            output.table([headings, *rows])
        if any(isinstance(each, StoredThread) for each in listed):
            output.note(
                "A thread without a step has not been read, and has its last time. Choose it with --run.", "dim"
            )
        elif viewed is None and is_address(navigator.store) and framework_in_database(navigator.store):
            output.note(f"This database also has a checkpointer's threads. Add {VIEW_THREADS} to its URL.", "dim")
        for problem in [*navigator.catalog.problems.values(), *(viewed.unreadable.values() if viewed else ())]:
            output.note(problem, "red")

    run_store_command(as_json, store, command)


def _entry_of(run: RunInfo | StoredThread, source: str) -> dict[str, Any]:
    if isinstance(run, StoredThread):
        return {
            "id": run.id,
            "workflow": name_of_thread(run.id),
            "status": run.status,
            "step": None,
            "head": None,
            "started": None,
            "updated": None if run.at is None else _local_time(run.at),
            "target": f"{VIEWED}{source}",
        }
    return {
        "id": run.id,
        "workflow": run.record.workflow,
        "status": run.status,
        "step": run.step,
        "head": run.head,
        "started": _local_time(run.record.at),
        "target": run.record.target or None,
    }


def _local_time(at: float) -> str:
    return datetime.fromtimestamp(at).astimezone().isoformat(timespec="seconds")


def _name_of(navigator: HistoryNavigator, run: RunInfo) -> str:
    """A workflow that was given no name has that of its first executor, which says less than its target."""
    name = run.record.workflow
    target = run.record.target
    with contextlib.suppress(DamagedError):  # it is named when the run is opened
        for _, stored in navigator.catalog.record_store.read(TopologyRecord, run.id, limit=1):
            if target and not stored.topology.is_named:
                return target.removeprefix(os.getcwd() + os.sep)
    return name


def history(run: RunOption = None, store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List a run's checkpoints, on all its branches."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        reader = navigator.catalog.reader
        id = chosen_run(navigator, run)
        checkpoints = reader.checkpoints(id)
        output.document = [
            {"id": each.id, "parent": each.parent, "step": each.step, "executors": each.executors}
            for each in checkpoints
        ]
        rows: list[tuple[str, ...]] = [("CHECKPOINT", "STEP", "WHO", "WHAT")]
        stored = {each.id for each in checkpoints}
        for before, each in zip([None, *checkpoints], checkpoints, strict=False):
            if each.damaged:
                output.note(f"Checkpoint {each.id} is damaged.", "red")
            if not as_json:
                who = ""
                what = "(damaged)"
                if not each.damaged:
                    summary = summary_of(reader.record(each.id))
                    who = summary.who
                    what = summary.what
                if each.parent is not None and each.parent not in stored:
                    what += "  (the step before was pruned)"
                elif before and each.parent != before.id:
                    what += f"  (branches from {each.parent})"
                rows.append((each.id, str(each.step), who, what))
        output.table(rows)
        newest = next((each.id for each in reversed(checkpoints) if not each.damaged), None)
        if newest:
            with contextlib.suppress(DamagedError):  # it rests on a damaged one, which was named above
                for warning in reader.checkpoint_data(newest).document.get("warnings", ()):
                    output.note(f"Warning: {warning}", "yellow")
        if info := navigator.catalog.runs.get(id):
            for failure in info.failures:
                output.note(f"After {info.head}, {failure}", "red")

    run_store_command(as_json, store, command)


def show(
    checkpoint: CheckpointArgument, run: RunOption = None, store: StoreOption = None, as_json: JsonOption = False
) -> None:
    """Print all that a checkpoint holds."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        id = chosen_checkpoint(navigator, checkpoint, None if run is None else chosen_run(navigator, run))
        data = navigator.catalog.reader.checkpoint_data(id)
        document = data.document
        info = navigator.catalog.runs.get(split_checkpoint_id(id)[0])
        failures = info.failures if info and info.head == id else []
        if as_json:
            output.document = _as_json(data) | store_as_json(navigator.catalog.record_store, data)
            if failures:
                output.document["failures"] = [
                    {"executor": each.executor, "type": each.type, "message": each.message} for each in failures
                ]
            return
        output.line(f"Checkpoint {data.id}, step {data.step}, parent {data.record.parent or 'none'}", "bold")
        sections = {
            "State": [
                f"{ValuePath(section, owner, (key,))} = {preview(tree, _WIDTH)}"
                for section in ("state", "shared")
                for owner, values in document[section].items()
                for key, tree in values.items()
            ],
            "Config and context": [
                f"{name} = {preview(tree, _WIDTH)}" for name, tree in stored_options(document).items()
            ],
            "The next step failed": list(map(str, failures)),
            "Long-term store": store_as_text(navigator.catalog.record_store, data, _WIDTH),
            "In flight": [
                f"{sender_of(message)} → {route.receiver}: {preview(message.value, _WIDTH)}"
                for _, message, route in data.in_flight
            ],
            "Held in fan-ins": [f"{name}: {preview(tree, _WIDTH)}" for name, tree in joins_of(data).items()],
            "Open requests": [f"{name}: {preview(tree, _WIDTH)}" for name, tree in requests_of(data).items()],
            "Outputs so far": [preview(tree, _WIDTH) for tree in document["outputs"]],
            "Edges not taken": [
                f"{sender_of(message)} → {route.target or 'nowhere'}: {route.reason}"
                for _, message, route in routes_of(data.id, data.record)
                if route.status == "dropped"
            ],
            "Log of this step": [
                " ".join(filter(None, (each.who, each.kind, each.text))) for each in log_of(data.record)
            ],
            "Warnings": document.get("warnings", []),
        }
        for heading, lines in sections.items():
            if lines:
                output.line(heading, "bold")
                output.line("\n".join(f"  {line}" for line in lines))

    run_store_command(as_json, store, command)


def _as_json(checkpoint: CheckpointData) -> dict[str, Any]:
    document = checkpoint.document
    record = checkpoint.record
    run = split_checkpoint_id(checkpoint.id)[0]
    result = {
        "id": checkpoint.id,
        "parent": record.parent,
        "step": checkpoint.step,
        "state": plain(document["state"]),
        "shared": {
            child_of(group, key): plain(tree)
            for group, keys in document["shared"].items()
            for key, tree in keys.items()
        },
        "messages": [
            {"source": message.source, "target": route.receiver, "data": plain(message.value)}
            for _, message, route in checkpoint.in_flight
        ],
        "deliveries": [
            {"source": message.source, "target": route.target, "status": route.status, "reason": route.reason}
            for _, message, route in routes_of(checkpoint.id, record)
        ],
        "joins": plain(joins_of(checkpoint)),
        "requests": [
            {"id": request_id(run, record.branch, slot), "port": asked["port"], "data": plain(asked["data"])}
            for slot, asked in document["requests"].items()
        ],
        "outputs": plain(document["outputs"]),
    }
    if document.get("warnings"):
        result["warnings"] = document["warnings"]
    return result | shown_options(document)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="The old checkpoint: an id, or a step of the newest run.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The new one.")],
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print what differs between two checkpoints."""

    def command(navigator: HistoryNavigator, output: CommandOutput) -> None:
        old, new = (navigator.catalog.reader.checkpoint_data(chosen_checkpoint(navigator, text)) for text in (a, b))
        found = list(differences(old, new))
        output.document = [
            {"section": each.section, "path": each.path}
            | {side: plain(tree) for side, tree in (("old", each.old), ("new", each.new)) if tree is not MISSING}
            for each in found
        ]
        if not as_json:
            for each in found:
                _print_difference(output, each)
        if not found:
            output.line("The two checkpoints hold the same.")

    run_store_command(as_json, store, command)


def _print_difference(output: CommandOutput, difference: Difference) -> None:
    name = difference.path
    if difference.section not in ("state", "shared", "outputs"):
        name = f"{difference.section} {name}"
    if not difference.is_long_text:
        output.line(f"{name}: {preview(difference.old, _WIDTH)} → {preview(difference.new, _WIDTH)}")
        return
    output.line(f"{name}:")
    last = 0
    for number, (old, new) in in_context(line_pairs(difference.old, difference.new), _CONTEXT_LINES):
        if number > last + 1:
            output.line(f"  @ line {number}", "dim")
        last = number
        if old == new:
            output.line(f"    {old}")
            continue
        if old is not None:
            output.line(f"  - {old}", "red")
        if new is not None:
            output.line(f"  + {new}", "green")
