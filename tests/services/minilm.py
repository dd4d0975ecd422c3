"""The MiniLM embeddings, downloaded and loaded as Memory does it."""

from stepscope import StepscopeError
from stepscope.agents.embeddings import DEFAULT_MODEL, embed
from tests.services.common import ServiceError, set_up_lock


def load():
    try:
        with set_up_lock("minilm"):
            embed(DEFAULT_MODEL, ["ready"])
    except StepscopeError as error:
        raise ServiceError(str(error)) from error
