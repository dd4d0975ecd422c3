"""A fleet for one test: real workers, each a process, on the real servers."""

import json
import subprocess
import sys
import time

from stepscope.history.reader import Reader
from stepscope.history.record_store import RecordStore
from stepscope.history.requests import read_requests
from stepscope.history.runs import read_run
from stepscope.history.stores.postgres import PostgresStore
from stepscope.runners.temporal.messages import workflow_id
from stepscope.values.display import plain
from tests.workflow_files import until

COMMAND = [sys.executable, "-P", "-m", "stepscope_gui"]


class Fleet:
    def __init__(self, postgres, temporal, folder):
        self.postgres, self.temporal, self.folder = postgres, temporal, folder
        self.url, self.address = postgres.new_store(), temporal.address
        self.options = ["--temporal", self.address, "--store", self.url]
        self.record_store = RecordStore(PostgresStore(self.url))
        self.processes = []

    def begin(self, *arguments, **options):
        """Any command. What it prints is in the files `.out` and `.err` of the process."""
        out, err = (self.folder / f"process{len(self.processes)}.{name}" for name in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            command = [*COMMAND, *map(str, arguments)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, **options)
        process.out, process.err = out, err
        self.processes.append(process)
        return process

    def workers(self, target, count=1, *options):
        """Returns when they serve."""
        started = [self.begin("worker", target, *self.options, "--failover", 4, *options) for _ in range(count)]
        for worker in started:
            while "Serving" not in worker.err.read_text():
                assert worker.poll() is None, worker.err.read_text()
                time.sleep(0.02)
        return started

    def result_of(self, process):
        """Of a command with --json: its document, with its exit status and what else it said."""
        process.wait()
        said = process.err.read_text()
        assert "Traceback" not in said or "/stepscope/" not in said, said
        return json.loads(process.out.read_text()) | {"exit": process.returncode, "said": said}

    def do(self, *arguments):
        return self.result_of(self.begin(*arguments, "--json"))

    def info(self, run):
        return read_run(self.record_store, run)

    def document(self, run):
        return Reader(self.record_store).checkpoint_data(self.info(run).head).document

    async def comes_to(self, run, status):
        """Returns its outputs."""
        await until(lambda: (info := self.info(run)).status == status and info.owned == (status == "waiting"))
        return plain(self.document(run)["outputs"])

    def open_requests(self, run):
        return [each for each in read_requests(self.record_store, run) if each.is_open]

    def workflow_id(self, run):
        return workflow_id(self.record_store.store.id, run)

    async def histories(self, run):
        """The events that Temporal has of a run: a list for each time that it continued as new."""
        from temporalio.client import Client

        client, found, execution = await Client.connect(self.address), [], None
        while execution != "":
            history = await client.get_workflow_handle(self.workflow_id(run), run_id=execution).fetch_history()
            found.insert(0, history.events)
            execution = history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
        return found

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()
        self.record_store.store.close()
