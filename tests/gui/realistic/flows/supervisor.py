"""A supervisor over two teams. Each team is a subgraph, whose lead hands work to agents that are subgraphs too."""

import os
from typing import Literal

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

model = ChatOpenAI(model="gpt-4.1-mini", base_url=os.environ["TEST_MODEL"], api_key="none")


def search_web(query: str) -> str:
    """Search the web."""
    return "Three pages say that Oslo has 19 hours of daylight in June."


def count_words(text: str) -> int:
    """Count the words of a text."""
    return len(text.split())


def ask(role, state):
    return model.invoke([("system", f"You are the {role}. Say who works next, or FINISH."), *state["messages"]]).text


def research_lead(state: MessagesState) -> Command[Literal["searcher", "__end__"]]:
    choice = ask("research_lead", state)
    return Command(goto=END if choice == "FINISH" else choice)


def editor(state: MessagesState):
    prompt = [("system", "You are the editor."), *state["messages"]]
    return {"messages": [model.invoke(prompt).model_copy(update={"name": "editor"})]}


def needs_another_draft(state: MessagesState) -> Literal["writer", "__end__"]:
    return "writer" if "again" in state["messages"][-1].text else END


def supervisor(state: MessagesState) -> Command[Literal["research_team", "writing_team", "__end__"]]:
    choice = ask("supervisor", state)
    return Command(goto=END if choice == "FINISH" else choice)


def build():
    research = StateGraph(MessagesState).add_node(research_lead)
    research.add_node(
        "searcher", create_agent(model, [search_web], system_prompt="You are the searcher.", name="searcher")
    )
    research.add_edge(START, "research_lead").add_edge("searcher", "research_lead")

    writing = StateGraph(MessagesState).add_node(editor)
    writing.add_node("writer", create_agent(model, [count_words], system_prompt="You are the writer.", name="writer"))
    writing.add_edge(START, "writer").add_edge("writer", "editor").add_conditional_edges("editor", needs_another_draft)

    top = StateGraph(MessagesState).add_node(supervisor)
    top.add_node("research_team", research.compile()).add_node("writing_team", writing.compile())
    top.add_edge(START, "supervisor").add_edge("research_team", "supervisor").add_edge("writing_team", "supervisor")
    return top.compile()
