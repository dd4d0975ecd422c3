"""`stepscope audit --waiting`: can today's code resume every waiting run?"""

import asyncio
import shutil

import pytest

import stepscope as ss
from tests.audit.test_command import NOTE, dump, notes

SOURCE = f"""
{NOTE}

@dataclasses.dataclass
class Order:
    total: int


class Clerk(ss.Executor):
    def __init__(self):
        super().__init__("clerk")
        self.orders = []

    @ss.handler
    async def take(self, n: int, ctx):
        note("handler")
        self.orders.append(Order(n))
        ctx.send(Order(n))

    def on_checkpointing(self, ctx):
        ctx.state["orders"] = self.orders

    def on_checkpoint_restored(self, ctx):
        self.orders = ctx.state["orders"]


@ss.executor
async def ship(answer, ctx):
    note("handler")


def build() -> ss.Workflow:
    clerk, port = Clerk(), ss.RequestPort("approve", request=Order, response=int)
    return ss.WorkflowBuilder(clerk, name="orders", default_input=1).add_edge(clerk, port).add_edge(port, ship).build()
"""


@pytest.fixture
def waiting(project):
    """Two runs wait, and one has finished."""
    project.record(SOURCE, "--answer", 1)
    runs = [project.record(SOURCE, status=3) for _ in range(2)]
    notes(project)
    return runs


def test_unchanged_code_resumes_them_and_no_handler_runs(project, waiting):
    before = dump(project)
    result = project.command("audit", project.file, "--waiting")
    assert (result.status, result.out) == (0, "2 waiting runs can be resumed.\n")
    assert (project.audit("--waiting")["runs"], notes(project), dump(project)) == (waiting, [], before)


@pytest.mark.parametrize(
    ("old", "new", "cause", "words", "is_refused"),
    [
        ('"approve"', '"confirm"', "changed code", "approve, which is no longer a port", True),
        ("Order", "Purchase", "changed code", "no class flow:Order", True),
        ("total: int", "total: int\n    tax: int", "changed code", "requires the field 'tax'", True),
        (
            "class Clerk(ss.Executor):",
            "class Clerk(ss.Executor):\n    state_version = 2",
            "changed code",
            "migrate",
            True,
        ),
        ('"orders"]', '"all"]', "changed code", "KeyError: 'all'", True),
        ('self.orders = ctx.state["orders"]', "pass", "restore hook", "saving right after restoring", False),
        (".add_edge(port, ship)", "", "changed code", "would go nowhere", False),
    ],
)
def test_a_change_that_strands_them(project, waiting, old, new, cause, words, is_refused):
    project.edit(old, new)
    findings = project.audit("--waiting")["findings"]
    assert [(each["run"], each["cause"], words in each["evidence"]) for each in findings] == [
        (run, cause, True) for run in waiting
    ], findings
    assert notes(project) == []
    assert project.command("resume", project.file).status == (2 if is_refused else 3)


def test_a_stored_answer_that_no_longer_fits(project, waiting):
    async def answer():
        async with ss.CheckpointManager.sqlite(project.folder / ".stepscope" / "runs.db") as manager:
            await manager.respond((await manager.requests(waiting[0]))[0].id, 7)

    asyncio.run(answer())
    assert project.audit("--waiting")["findings"] == []
    project.edit("response=int", "response=bool")
    finding = project.finding("--waiting")
    assert (finding["run"], "would be refused" in finding["evidence"]) == (waiting[0], True)


def test_a_harmless_change_is_only_remarked_on(project, waiting):
    project.edit("total: int", "total: int\n    tax: int = 0")
    report = project.audit("--waiting")
    assert report["findings"] == []
    assert report["remarks"] == ["2 runs would go on with a change: Order.tax is new, and gets its default."]


def test_a_release_in_another_folder_is_checked_and_other_workflows_are_named(project, waiting):
    store = project.folder / ".stepscope" / "runs.db"
    project.command("run", "example:guess-human", "--store", store)
    (project.folder / "release").mkdir()
    project.file = shutil.copy(project.file, project.folder / "release")
    report = project.audit("--waiting", "--store", store)
    assert (report["runs"], report["remarks"]) == (waiting, ["Not checked: 1 waiting run of example:guess-human."])


def test_with_no_waiting_run_it_says_so(project):
    project.record(SOURCE, "--answer", 1)
    assert project.command("audit", project.file, "--waiting")[:2] == (0, "No run of this workflow is waiting.\n")
