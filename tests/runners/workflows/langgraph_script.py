"""A script as people write them: everything is inside main(), it has a store of its own, and it reads a line."""

import operator
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

HERE = Path(__file__).parent


def main():
    @dataclass
    class Style:
        mark: str

    class State(TypedDict):
        word: str
        log: Annotated[list, operator.add]

    def shout(state, runtime):
        print("shouting", state["word"])
        return {"word": state["word"].upper() + runtime.context.mark}

    def confirm(state, config):
        return {"log": [f"{config['configurable']['thread_id']} {state['word']}: {interrupt(state['word'])}"]}

    with open(HERE / "trace", "a") as trace:
        print(__name__, *sys.argv[1:], file=trace)
    builder = StateGraph(State, context_schema=Style).add_sequence([shout, confirm]).add_edge(START, "shout")
    with SqliteSaver.from_conn_string(str(HERE / "theirs.sqlite")) as saver:
        graph = builder.compile(checkpointer=saver)
        for word in sys.argv[1:]:
            config = {"configurable": {"thread_id": word}}
            for update in graph.stream({"word": word}, config, context=Style("!")):
                print("update from", *update)
            print(graph.invoke(Command(resume=input("Keep it? ")), config, context=Style("!"))["log"])
            print(len(list(graph.get_state_history(config))), "in my store")


if __name__ == "__main__":
    main()
