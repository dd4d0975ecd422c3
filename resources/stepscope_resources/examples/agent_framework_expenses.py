"""Plain Microsoft Agent Framework, with no word of Stepscope. Two checks join, and a child workflow asks a manager."""

from dataclasses import dataclass
from typing import Any, Never

from agent_framework import (
    Case,
    Default,
    Executor,
    Workflow,
    WorkflowBuilder,
    WorkflowContext,
    WorkflowExecutor,
    executor,
    handler,
    response_handler,
)


@dataclass
class Claim:
    what: str = "Conference hotel"
    euros: int = 640
    has_receipt: bool = True


@dataclass
class Verdict:
    approved: bool
    remark: str = ""


@executor
async def submit(claim: Claim, ctx: WorkflowContext[Claim]) -> None:
    ctx.set_state("claim", claim)
    await ctx.send_message(claim)


@executor
async def receipt(claim: Claim, ctx: WorkflowContext[str]) -> None:
    await ctx.send_message("" if claim.has_receipt else "no receipt")


@executor
async def policy(claim: Claim, ctx: WorkflowContext[str]) -> None:
    await ctx.send_message("over 500 euros" if claim.euros > 500 else "")


@executor
async def collect(findings: list[str], ctx: WorkflowContext[str]) -> None:
    await ctx.send_message(" and ".join(filter(None, findings)))


class Manager(Executor):
    def __init__(self) -> None:
        super().__init__("manager")
        self.asked = 0

    @handler
    async def ask(self, doubts: str, ctx: WorkflowContext) -> None:
        self.asked += 1
        await ctx.request_info(f"Approve a claim with {doubts}?", Verdict)

    @response_handler
    async def decide(self, question: str, verdict: Verdict, ctx: WorkflowContext[Verdict]) -> None:
        await ctx.send_message(verdict)

    async def on_checkpoint_save(self) -> dict[str, Any]:
        return {"asked": self.asked}

    async def on_checkpoint_restore(self, state: dict[str, Any]) -> None:
        self.asked = state["asked"]


@executor
async def sign(verdict: Verdict, ctx: WorkflowContext[Never, str]) -> None:
    await ctx.yield_output("" if verdict.approved else verdict.remark or "the manager said no")


@executor
async def settle(objection: str, ctx: WorkflowContext[Never, str]) -> None:
    claim = ctx.get_state("claim")
    await ctx.yield_output(f"{claim.what}: refused, as {objection}" if objection else f"{claim.what}: paid")


def build() -> Workflow:
    manager = Manager()
    review = WorkflowBuilder(start_executor=manager).add_edge(manager, sign).build()
    approval = WorkflowExecutor(review, "approval", propagate_request=True)
    return (
        WorkflowBuilder(name="expenses", start_executor=submit)
        .add_fan_out_edges(submit, [receipt, policy])
        .add_fan_in_edges([receipt, policy], collect)
        .add_switch_case_edge_group(collect, [Case(lambda doubts: doubts != "", approval), Default(settle)])
        .add_edge(approval, settle)
        .build()
    )
