"""The MiniLM embeddings, downloaded and loaded as Memory does it."""

from stepscope import StepscopeError
from stepscope.agents.embeddings import DEFAULT_MODEL, embed
from tests.services.common import ServiceError


def load():
    try:
        embed(DEFAULT_MODEL, ["ready"])
    except StepscopeError as error:
        raise ServiceError(str(error)) from error
