"""Exported from a Stepscope design. Run it with `stepscope run`."""

from pathlib import Path

import stepscope as ss
from stepscope.blueprint import builtins

HERE = Path(__file__).resolve().parent


def build_wording() -> ss.Workflow:
    text = builtins.Template("text", text="Pay {{ sum(message) }}?")
    done = builtins.Output("done")
    return (
        ss.WorkflowBuilder(text, name="wording")
        .add_edge(text, done)
        .build()
    )


def build() -> ss.Workflow:
    order = builtins.SetState(
        "order",
        set={"name": "message.name"},
        merge={"totals": "sum(message.prices)"},
    )
    net = builtins.Expression("net", value="shared.totals[-1]")
    tax = builtins.from_file(
        "tax",
        HERE / "parts.py",
        "Tax",
        {"percent": 20},
        retry=ss.Retry(attempts=2, delay=0),
        timeout=60,
    )
    both = builtins.FanIn("both")
    size = builtins.Switch("size")
    pause = builtins.Delay("pause", seconds=0)
    question = ss.SubWorkflow("question", build_wording())
    ask = builtins.Request(
        "ask",
        fields=[
            {"name": "approved", "type": "boolean", "title": "Approved"},
            {"name": "copies", "type": "integer", "minimum": 1, "default": 1},
        ],
    )
    post = builtins.Http(
        "post",
        url="https://shop.invalid/{{ message }}",
        method="POST",
        body="message",
    )
    thank = builtins.Model("thank", model="small", base_url="https://model.invalid/v1")
    done = builtins.Output("done", value='f"{request} {message.approved} for {shared.name}"')
    return (
        ss.WorkflowBuilder(order, name="shop", default_input={"name": "Bo", "prices": [100, 20]})
        .add_fan_out(order, [net, tax])
        .add_fan_in([net, tax], both)
        .add_edge(both, size)
        .add_switch(size, [(builtins.Condition("sum(message) > 100"), pause)], default=post)
        .add_edge(post, thank)
        .add_edge(pause, question)
        .add_edge(question, ask)
        .add_edge(ask, done)
        .add_shared("totals", [], reducer=ss.reducers.append)
        .add_shared("scratch", 0, checkpointed=False)
        .rename_executor("vat", to="tax")
        .build()
    )
