"""An endpoint for the agents in workflows/langchain_agents.py, whose replies depend only on the request."""

import json
import re

from tests.agents.fake_model import answer

CITIES = ("Porto", "Faro", "Braga")
TODOS = {"todos": [{"content": "Look at the sky", "status": "in_progress"}]}

TURNS = {
    "parallel": [[("weather", {"city": city}) for city in CITIES]],
    "booking": [[("weather", {"city": "Porto"}), ("book", {"city": "Porto"})], [("book", {"city": "Faro"})]],
    "touring": [[("weather", {"city": city})] for city in CITIES],
    "forecast-tool": [[("weather", {"city": "Porto"})], [("Forecast", {})], [("Forecast", {"city": "Porto"})]],
    "boss": [[("ask_scout", {"question": "How is the north?"})]],
    "scouting": [[("weather", {"city": "Porto"})]],
    "clerk": [[("book", {"city": "Porto"})]],
    "deep": [
        [("write_todos", TODOS), ("write_file", {"file_path": "/plan.md", "content": "Go to Porto"})],
        [("task", {"description": "How is Porto?", "subagent_type": "scout"})],
        [("edit_file", {"file_path": "/plan.md", "old_string": "Porto", "new_string": "Faro"})],
        [("read_file", {"file_path": "/plan.md"}), ("book", {"city": "Faro"})],
    ],
    "supervisor": [[("transfer_to_scout", {})], [("transfer_to_clerk", {})]],
}
"""By the model's role, the tools that it calls in each turn. After the last it answers in words."""


def reply_to(body):
    name = body["model"].partition("/")[2]
    messages = body["messages"]
    made = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
    turn = max((int(id.split("_")[1]) + 1 for id in made if id.startswith(f"{name}_")), default=0)
    message = {"role": "assistant", "content": f"{len(messages)} messages, the last being {messages[-1]['content']}"}
    if name == "forecast-json":
        message["content"] = json.dumps({"city": "Porto", "degrees": 25})
    elif name == "summary":
        message["content"] = f"It was sunny {messages[-1]['content'].count('Sun in')} times."
    elif turn < len(TURNS[name]):
        message["content"] = None
        message["tool_calls"] = [
            {
                "index": index,
                "id": f"{name}_{turn}_{index}",
                "type": "function",
                "function": {"name": tool, "arguments": json.dumps(arguments)},
            }
            for index, (tool, arguments) in enumerate(TURNS[name][turn])
        ]
    return answer(body.get("stream"), message)


_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.+]+")


def without_chance(data):
    """JSON data without the ids and times that differ in each run."""
    return json.loads(_TIME.sub("TIME", _UUID.sub("UUID", json.dumps(data))))


def take_requests(endpoint):
    """Those since the last call, whether or not they stream."""
    requests = [{key: item for key, item in body.items() if not key.startswith("stream")} for body in endpoint.requests]
    endpoint.requests.clear()
    return without_chance(requests)
