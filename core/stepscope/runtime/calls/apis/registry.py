"""All formats of model calls. To add one, write its ModelApi and list it here."""

from stepscope.runtime.calls.apis.anthropic import AnthropicMessages
from stepscope.runtime.calls.apis.base import ModelApi
from stepscope.runtime.calls.apis.embeddings import GeminiEmbeddings, OpenAIEmbeddings
from stepscope.runtime.calls.apis.gemini import Gemini
from stepscope.runtime.calls.apis.openai_chat import FrameworkChat, OpenAIChat, OwnChat
from stepscope.runtime.calls.apis.openai_responses import OpenAIResponses
from stepscope.runtime.calls.apis.over_http import HttpApi

HTTP_APIS: tuple[HttpApi, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    OpenAIEmbeddings(),
    AnthropicMessages(),
    Gemini(),
    GeminiEmbeddings(),
)
APIS: tuple[ModelApi, ...] = (*HTTP_APIS, FrameworkChat(), OwnChat())


def api_named(name: str) -> ModelApi:
    """A format that only a later Stepscope knows is read as the most common one."""
    return next((api for api in APIS if api.name == name), APIS[0])
