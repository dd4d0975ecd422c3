"""An order is checked three ways at once, then shipped, refused, or put to a reviewer.

It has a fan-out, a fan-in, a switch, a sub-workflow and an approval form.
"""

import enum
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from pydantic import BaseModel, Field

import stepscope as ss

STOCK = {"espresso machine": 4, "grinder": 12, "beans, 1 kg": 300}
CREDIT_LIMITS = {"Café Aurora": Decimal(2500), "Nordlys Hotel": Decimal(20000)}
APPROVED_UP_TO = Decimal(1000)


class Line(BaseModel):
    item: str
    quantity: int = Field(ge=1)
    price: Decimal = Field(gt=0)


class Order(BaseModel):
    number: str
    customer: str
    new_address: bool = False
    lines: list[Line] = Field(min_length=1)

    @property
    def total(self) -> Decimal:
        return sum((line.price * line.quantity for line in self.lines), Decimal(0))


class Risk(enum.IntEnum):
    NONE = 0
    DOUBT = 1
    BLOCK = 2


@dataclass(frozen=True)
class Finding:
    risk: Risk
    remark: str


@dataclass(frozen=True)
class Case:
    order: Order
    risk: Risk
    remarks: list[str]


@dataclass(frozen=True)
class Brief:
    order: str
    customer: str
    total: Decimal
    concerns: list[str]
    question: str = "Ship this order?"


class Shipping(enum.Enum):
    STANDARD = "standard"
    EXPRESS = "express"


class Approval(BaseModel):
    approved: bool = Field(description="Ship this order?")
    discount_percent: int = Field(0, ge=0, le=20)
    shipping: Shipping = Shipping.STANDARD
    ship_by: date | None = None
    comment: str = Field("", max_length=2000)


@dataclass(frozen=True)
class Decision:
    approved: bool
    terms: str


@ss.executor
async def intake(order: Order, ctx: ss.Context[Order]) -> None:
    """Files the order where later steps can see it."""
    ctx.shared["order"] = order
    ctx.send(order)


def report(ctx: ss.Context[Finding], risk: Risk, remark: str) -> None:
    ctx.shared.merge("trail", remark)
    ctx.send(Finding(risk, remark))


@ss.executor(retry=ss.Retry(attempts=3, delay=0.2), timeout=5)
async def stock(order: Order, ctx: ss.Context[Finding]) -> None:
    """Is everything on the shelf?"""
    short = [line.item for line in order.lines if line.quantity > STOCK.get(line.item, 0)]
    report(ctx, Risk.BLOCK if short else Risk.NONE, f"out of stock: {', '.join(short)}" if short else "in stock")


@ss.executor
async def credit(order: Order, ctx: ss.Context[Finding]) -> None:
    """Is the total within the customer's limit?"""
    limit = CREDIT_LIMITS.get(order.customer, APPROVED_UP_TO)
    over = order.total > limit
    report(ctx, Risk.DOUBT if over else Risk.NONE, f"{'over' if over else 'within'} the credit limit of {limit}")


@ss.executor
async def fraud(order: Order, ctx: ss.Context[Finding]) -> None:
    """A large order to a new address deserves a look."""
    odd = order.new_address and order.total > APPROVED_UP_TO
    report(ctx, Risk.DOUBT if odd else Risk.NONE, "large order to a new address" if odd else "no sign of fraud")


@ss.executor
async def assess(findings: list[Finding], ctx: ss.Context[Case]) -> None:
    """The worst finding decides."""
    remarks = [finding.remark for finding in findings if finding.risk]
    ctx.send(Case(ctx.shared["order"], max(finding.risk for finding in findings), remarks))


@ss.executor
async def brief(case: Case, ctx: ss.Context[Brief]) -> None:
    """Puts what a reviewer needs on one page."""
    ctx.send(Brief(case.order.number, case.order.customer, case.order.total, case.remarks))


@ss.executor
async def decide(approval: Approval, ctx: ss.Context[None, Decision]) -> None:
    """Turns the form into terms."""
    terms = [f"{approval.shipping.value} shipping"] if approval.approved else []
    terms += [f"{approval.discount_percent}% off"] if approval.approved and approval.discount_percent else []
    terms += [f"by {approval.ship_by}"] if approval.approved and approval.ship_by else []
    terms += [approval.comment] if approval.comment else []
    ctx.output(Decision(approval.approved, ", ".join(terms) or "by the reviewer"))


@ss.executor
async def ship(cleared: Case | Decision, ctx: ss.Context[None, str]) -> None:
    terms = cleared.terms if isinstance(cleared, Decision) else "standard shipping"
    ctx.output(f"Order {ctx.shared['order'].number} ships: {terms}")


@ss.executor
async def refuse(stopped: Case | Decision, ctx: ss.Context[None, str]) -> None:
    why = stopped.terms if isinstance(stopped, Decision) else ", ".join(stopped.remarks)
    ctx.output(f"Order {ctx.shared['order'].number} is refused: {why}")


def is_clear(case: Case) -> bool:
    return case.risk is Risk.NONE


def is_blocked(case: Case) -> bool:
    return case.risk is Risk.BLOCK


def is_approved(decision: Decision) -> bool:
    return decision.approved


SAMPLE = Order(
    number="A-1042",
    customer="Café Aurora",
    new_address=True,
    lines=[
        Line(item="espresso machine", quantity=1, price=Decimal("2890.00")),
        Line(item="beans, 1 kg", quantity=12, price=Decimal("18.50")),
    ],
)


def build() -> ss.Workflow:
    approve = ss.RequestPort("approve", request=Brief, response=Approval)
    review = ss.SubWorkflow(
        "review", ss.WorkflowBuilder(brief).add_edge(brief, approve).add_edge(approve, decide).build()
    )
    checks = [stock, credit, fraud]
    return (
        ss.WorkflowBuilder(intake, name="order-review", default_input=SAMPLE)
        .add_shared("trail", [], reducer=ss.reducers.append)
        .add_fan_out(intake, checks)
        .add_fan_in(checks, assess)
        .add_switch(assess, [(is_clear, ship), (is_blocked, refuse)], default=review)
        .add_switch(review, [(is_approved, ship)], default=refuse)
        .build()
    )
