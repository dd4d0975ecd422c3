"""What shows only in a real process: its streams, its terminal, signals and rivals."""

import os
import signal
import sys

import pytest

import stepscope as ss
from tests.cli.conftest import result_of
from tests.workflow_files import COUNTER, one_handler, traced, until, write_workflow

posix_only = pytest.mark.skipif(os.name != "posix", reason="terminals and signals")


class Terminal:
    def __init__(self, spawn, *arguments):
        self._ours, theirs = os.openpty()
        os.set_blocking(self._ours, False)
        self.process = spawn(*arguments, stdin=theirs, stderr=theirs)
        self._theirs = theirs
        self._shown = b""
        self._seen = 0

    async def shows(self, text):
        """Wait for text after that which was last waited for."""

        def has_come():
            try:
                self._shown += os.read(self._ours, 65536)
            except BlockingIOError:
                return text.encode() in self._shown[self._seen :]

        await until(has_come)
        self._seen = self._shown.index(text.encode(), self._seen) + len(text.encode())

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._ours)
        os.close(self._theirs)


def test_json_is_alone_on_standard_output_and_qt_is_not_imported(spawn, tmp_path):
    body = """
        import atexit, subprocess
        atexit.register(print, "at exit")
        print("printed")
        os.write(1, b"raw\\n")
        subprocess.run([sys.executable, "-c", "print('from a child')"])
        ctx.output([float("nan"), "工作\\ud800", 2**80])
    """
    flow = write_workflow(tmp_path, "print('on import')\n" + one_handler(body))
    result = result_of(spawn("run", flow, "--json", python=["-X", "importtime"]))
    assert (result.status, result.json["outputs"]) == (0, [["nan", "工作\\ud800", 2**80]])
    assert {"on import", "printed", "raw", "from a child", "at exit"} <= set(result.err.splitlines())
    assert "stepscope.debug.debugger" in result.err
    assert "PySide6" not in result.err


def test_an_output_that_the_locale_cannot_show_is_escaped(spawn, tmp_path):
    flow = write_workflow(tmp_path, one_handler("ctx.output('工')"))
    assert result_of(spawn("run", flow, env=os.environ | {"PYTHONIOENCODING": "ascii"})).out == "\\u5de5\n"


@posix_only
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_reader_that_has_left_is_no_error(spawn, options):
    reading, writing = os.pipe()
    os.close(reading)
    process = spawn("run", "example:guess", *options, stdout=writing)
    os.close(writing)
    result = result_of(process)
    assert (result.status, "Broken" in result.err) == (0, False)


@posix_only
async def test_a_terminal_shows_progress_and_is_asked_for_answers(spawn):
    with Terminal(spawn, "run", "example:guess-human", "--answer", 50, "--json") as terminal:
        await terminal.shows("2 judge  → 50 is too high. What is your next guess?")
        await terminal.shows("int> ")
        terminal.type("many\n")
        await terminal.shows("does not fit")
        terminal.type("25\n")
        await terminal.shows("ask asks: 25 is too low. What is your next guess?")
        await terminal.shows("int> ")
        terminal.type("\x04")
        result = result_of(terminal.process)
    assert (result.status, result.json["step"]) == (3, 5)


@posix_only
async def test_a_prompt_ends_when_another_process_answers_or_on_ctrl_c(spawn):
    with Terminal(spawn, "run", "example:guess-human", "--store", "runs.db") as terminal:
        await terminal.shows("int> ")
        async with ss.CheckpointManager.sqlite("runs.db") as manager:
            (request,) = await manager.requests()
            await manager.respond(request.id, 50)
        await terminal.shows("Another process answered it.")
        await terminal.shows("ask asks: 50 is too high.")
        await terminal.shows("int> ")
        terminal.process.send_signal(signal.SIGINT)
        await terminal.shows("waiting at step 3")
        await terminal.shows("To go on: stepscope resume")
        assert result_of(terminal.process).status == 130


@posix_only
async def test_ctrl_c_cancels_the_step_and_the_run_resumes(spawn, tmp_path):
    (tmp_path / "hold 3").touch()
    process = spawn("run", flow := write_workflow(tmp_path, COUNTER), "--json")
    await until(lambda: "count 3" in traced(tmp_path))
    process.send_signal(signal.SIGINT)
    result = result_of(process)
    assert (result.status, result.json["status"], result.json["step"]) == (130, "cancelled", 1)
    assert (result.err, traced(tmp_path)[-1]) == ("Interrupted.\n", "closed")
    (tmp_path / "go").touch()
    assert result_of(spawn("resume", flow, "--json")).json["outputs"] == [[10, 3]]


@posix_only
async def test_one_ctrl_c_ends_the_process_whatever_holds_it_up(spawn, tmp_path):
    holds = ["while True: pass", "time.sleep(600)", "await asyncio.to_thread(time.sleep, 600)"]
    flows = [write_workflow(tmp_path, one_handler(f"trace('in')\n{hold}"), f"f{n}.py") for n, hold in enumerate(holds)]
    processes = [spawn("run", flow, "--json") for flow in flows]
    await until(lambda: len(traced(tmp_path)) == len(holds))
    for process in processes:
        process.send_signal(signal.SIGINT)
    for result in map(result_of, processes):
        assert (result.status, result.err, "error" in result.json) == (130, "Interrupted.\n", True)


async def test_of_two_processes_that_resume_and_answer_at_once_one_is_refused(spawn, tmp_path):
    source = """
        @ss.executor
        async def take(text: str, ctx):
            await gate("go")
            trace(text)

        ask = ss.RequestPort("ask", response=str)
        workflow = ss.WorkflowBuilder(ask).add_edge(ask, take).build()
    """
    flow = write_workflow(tmp_path, source)
    assert result_of(spawn("run", flow)).status == 3
    rivals = {text: spawn("resume", flow, "--answer", text) for text in ("yes", "no")}
    (loser,) = await until(lambda: [text for text, process in rivals.items() if process.poll() is not None])
    refusal = result_of(rivals.pop(loser))
    assert (refusal.status, "already has an owner" in refusal.err) == (2, True)
    (tmp_path / "go").touch()
    assert [result_of(process).status for process in rivals.values()] == [0]
    assert traced(tmp_path) == list(rivals)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("platform", ["", "xcb", "wayland;xcb"])
def test_without_a_display_it_points_to_the_run_command(spawn, tmp_path, platform):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    result = result_of(spawn("my flow.py", env=environment | {"QT_QPA_PLATFORM": platform}))
    assert result.status == 2
    assert "There is no display" in result.err and "stepscope run 'my flow.py'" in result.err
    assert os.listdir(tmp_path) == []


def test_a_run_whose_store_is_deleted_fails_and_offers_no_way_on(spawn, tmp_path):
    (tmp_path / "tidy.py").write_text(
        "import shutil, stepscope as ss\n"
        "@ss.executor\n"
        "async def tidy(n: int, ctx): shutil.rmtree('.stepscope')\n"
        "workflow = ss.WorkflowBuilder(tidy, default_input=0).build()\n"
    )
    result = result_of(spawn("run", "tidy.py"))
    assert (result.status, result.err.count("is gone"), "To go on" in result.err) == (1, 1, False)
