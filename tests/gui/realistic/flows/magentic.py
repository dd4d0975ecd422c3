"""Agent Framework's Magentic: a manager plans a task, and gives turns to three agents."""

import os

from agent_framework import Agent, tool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import MagenticBuilder


@tool
def search_web(query: str) -> str:
    """Search the web."""
    return "Three pages say that Oslo has 19 hours of daylight in June."


def agent(name, *tools):
    client = OpenAIChatCompletionClient(model="gpt-4.1", base_url=os.environ["TEST_MODEL"], api_key="none")
    return Agent(client, f"You are the {name}.", name=name, description=f"The {name}", tools=list(tools))


def build():
    members = [agent("searcher", search_web), agent("analyst"), agent("editor")]
    return MagenticBuilder(participants=members, manager_agent=agent("manager")).build()
