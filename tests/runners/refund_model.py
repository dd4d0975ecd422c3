"""What the scripted model answers to the agents of `workflows/agent_framework_refunds.py`."""

import json
import re
from pathlib import Path

from tests.agents.fake_model import Reply

FILE = Path(__file__).parent / "workflows" / "agent_framework_refunds.py"


def reply_to(body):
    """The clerk refunds each order that the task names, all at once. A manager calls on the clerk once."""
    messages = body["messages"]
    said = json.dumps(messages)
    name = re.search(r"You are the (\w+)", said)[1]
    if "is_request_satisfied" in json.dumps(messages[-1]):
        ledger = {"is_request_satisfied": "clerk is done" in said, "is_in_loop": False, "is_progress_being_made": True}
        ledger |= {"next_speaker": "clerk", "instruction_or_question": "Refund #1."}
        return json.dumps({key: {"reason": "", "answer": answer} for key, answer in ledger.items()})
    if name == "clerk" and '"tool_calls"' not in said and "clerk is done" not in said:
        orders = dict.fromkeys(re.findall(r"#(\d)", said))
        return Reply(calls=[("refund", {"order": int(order), "euros": 89}) for order in orders])
    return f"The {name} is done."
