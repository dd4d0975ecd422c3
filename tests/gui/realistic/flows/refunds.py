"""A shop drafts replies to complaints, and a person edits and approves each."""

from dataclasses import dataclass

import stepscope as ss

TICKETS = [
    ("Refund #300: charged twice", "Bo Lind", 89.0),
    ("Refund #301: wrong size", "Ana Ruiz", 34.5),
    ("退款申请 #302", "Li Wei", 120.0),
    ("Refund #303: late delivery", "Sam Okafor", 12.9),
]
REPLY = """Dear {name},

Thank you for writing. We have **reviewed your order**, and found that the mistake was ours.

The money will be returned within ten working days:

- €{euros:.2f} to the card that you paid with
- no action is needed from you

Kind regards,

The shop
"""


@dataclass
class Draft:
    subject: str
    customer: str
    euros: float
    text: str


@dataclass
class Review:
    text: str
    approved: bool
    comment: str = ""


@ss.executor
async def write(tickets: list, ctx: ss.Context[Draft]):
    for subject, customer, euros in tickets:
        ctx.send(Draft(subject, customer, euros, REPLY.format(name=customer.split()[0], euros=euros)))


@ss.executor
async def send(review: Review, ctx: ss.Context):
    ctx.output(f"{ctx.request.subject}: {'sent' if review.approved else 'held back'}")


def build():
    port = ss.RequestPort("review", request=Draft, response=Review, prefill=lambda draft: {"text": draft.text})
    builder = ss.WorkflowBuilder(write, name="support", default_input=TICKETS)
    return builder.add_edge(write, port).add_edge(port, send).build()
