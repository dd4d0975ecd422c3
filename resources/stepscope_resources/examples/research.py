"""An agent plans, reads a small local site, takes notes, drafts a report, and posts it once you approve.

It needs no model, and uses the one that STEPSCOPE_MODEL names.
"""

import os
import re
from dataclasses import dataclass

import stepscope as ss
from stepscope.agents import Artifact, Memory, Model, Plan, Reply
from stepscope_resources.examples import _research_site as site

QUESTION = "How do honey bees get through the winter?"
EXTRACTIVE = "extractive, no model"
BUDGET = 400
"""In tokens: small, so that the note taker's conversation is compacted."""


@dataclass
class Page:
    path: str
    status: int
    body: Artifact


@dataclass
class Draft:
    question: str
    opening: str
    report: Artifact
    title: str = "Post this report?"


def configured_model() -> Model | None:
    """Its endpoint and key come from OPENAI_BASE_URL and OPENAI_API_KEY."""
    name = os.environ.get("STEPSCOPE_MODEL", "").strip()
    return Model(name, max_completion_tokens=120) if name else None


def memory() -> Memory:
    return Memory(site.folder() / "memory.db")


async def get(ctx: ss.Context, path: str) -> tuple[int, str]:
    visitor = ctx.history

    def fetch(path: str) -> tuple[int, str]:
        with site.connection(timeout=1) as connection:
            connection.request("GET", path, headers={"User-Agent": visitor})
            response = connection.getresponse()
            return response.status, response.read().decode()

    status, text = await ctx.read("fetch", fetch, path)
    return status, text


def extract(text: str, question: str) -> str:
    """The two sentences that share most words with the question."""
    asked = set(re.findall(r"\w{4,}", question.lower()))
    sentences = re.split(r"(?<=[.!?])\s+", text.partition("\n")[2])
    best = sorted(sentences, key=lambda each: -len(asked & set(re.findall(r"\w+", each.lower()))))[:2]
    return " ".join(each for each in sentences if each in best)


def text_of(reply: Reply) -> str:
    """An answer that is not whole says so, since it goes into the memory and the report."""
    if reply.is_complete:
        return reply.text.strip()
    return f"{reply.text.strip()} [incomplete: {reply.finish_reason}]"


PATIENCE = ss.Retry(attempts=5, delay=0.1, on=TimeoutError)


@ss.executor(retry=PATIENCE)
async def planner(question: str, ctx: ss.Context[str]) -> None:
    """Makes a step of each page in the site's index."""
    plan = Plan(question)
    _, index = await get(ctx, "/")
    for path, title in (line.split(" ", 1) for line in index.splitlines()):
        plan.add(f"Read “{title}”", data=path)
    for title in ("Draft the report", "Get it approved", "Post it"):
        plan.add(title)
    ctx.shared["plan"] = plan
    ctx.send("read")


@ss.executor(retry=PATIENCE)
async def reader(_: str, ctx: ss.Context[Page]) -> None:
    """Fetches the page of the first unfinished step."""
    path = ctx.shared["plan"].start().data
    status, text = await get(ctx, path)
    ctx.send(Page(path, status, Artifact.store(ctx, f"{path[1:]}.txt", text)))


@ss.executor
async def notes(page: Page, ctx: ss.Context[str]) -> None:
    """Notes what a page says about the question, in one conversation that is kept within its budget."""
    plan, model, text = ctx.shared["plan"], configured_model(), page.body.read_text(ctx)
    if page.status == 200:
        instruction = f"Take notes, in two sentences for each page, on this question: {plan.goal}"
        conversation = ctx.state.setdefault("conversation", [{"role": "system", "content": instruction}])
        conversation.append({"role": "user", "content": text})
        await memory().compact(ctx, conversation, BUDGET, model=model)
        if model is None:
            note = extract(text, plan.goal)
            conversation.append({"role": "assistant", "content": f"[{EXTRACTIVE}] {note}"})
        else:
            note = " ".join(text_of(await model.chat(ctx, conversation)).split())
        source = f"{page.path}; {EXTRACTIVE if model is None else f'by {model.name}'}"
        await memory().remember(ctx, note, source=source)
        ctx.shared.append("notes", f"{note} ({source})")
        plan.finish("notes taken")
    else:
        plan.fail(f"HTTP {page.status}")
    plan.summary = f"Notes on {len(ctx.shared['notes'])} of {sum(bool(step.data) for step in plan.steps)} pages."
    ctx.send("read" if plan.current.data else "write")


@ss.executor
async def writer(_: str, ctx: ss.Context[Draft]) -> None:
    """Answers from what memory holds, which includes earlier runs, and adds this run's notes."""
    plan, model = ctx.shared["plan"], configured_model()
    recalled = await memory().recall(ctx, plan.goal, limit=8)
    facts = [f"- {each.text} ({each.source})" for each in recalled if each.source != "conversation"][:3]
    if model is None:
        answer = ["Extractive summary: no model is configured, so this quotes the best matching notes.", "", *facts]
    else:
        reply = await model.complete(ctx, "\n".join([f"Answer in one paragraph: {plan.goal}", "Notes:", *facts]))
        answer = [f"Written by the model {model.name}.", "", text_of(reply)]
    opening = "\n".join([f"# {plan.goal}", "", *answer])
    lines = [opening, "", "## Notes", "", *(f"- {note}" for note in ctx.shared["notes"])]
    if missed := [f"- {step.data}: {step.note}" for step in plan.steps if step.status == "failed"]:
        lines += ["", "## Not read", "", *missed]
    ctx.state["report"] = Artifact.store(ctx, "report.md", "\n".join(lines) + "\n")
    plan.finish("report.md")
    plan.start()
    ctx.send(Draft(plan.goal, opening, ctx.state["report"]))


@ss.executor
async def poster(approved: bool, ctx: ss.Context[None, str]) -> None:
    """The receiver honours keys, so a post that was cut off is safely made again."""
    plan, visitor = ctx.shared["plan"], ctx.history

    def post(report: str, idempotency_key: str) -> str:
        with site.connection(timeout=30) as connection:
            headers = {"User-Agent": visitor, "Idempotency-Key": idempotency_key}
            connection.request("POST", "/reports", report.encode(), headers)
            return connection.getresponse().read().decode()

    if approved:
        plan.finish("approved")
        receipt = await ctx.effect("post", post, ctx.request.report.read_text(ctx))
        plan.finish(receipt)
        ctx.output(f"Posted as {receipt}")
    else:
        plan.fail("refused")
        plan.skip()
        ctx.output("Not posted: the report was not approved")


def has_more_to_read(next_task: str) -> bool:
    return next_task == "read"


def build() -> ss.Workflow:
    approve = ss.RequestPort("approve", request=Draft, response=bool)
    return (
        ss.WorkflowBuilder(planner, name="research", default_input=QUESTION)
        .add_shared("notes", [])
        .add_edge(planner, reader)
        .add_edge(reader, notes)
        .add_switch(notes, [(has_more_to_read, reader)], default=writer)
        .add_edge(writer, approve)
        .add_edge(approve, poster)
        .build()
    )
