"""What a node is to its user, as far as the objects that its code reaches can tell. None of that code runs."""

import dis
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from stepscope.graph.code import code_of
from stepscope.graph.object_fingerprints import fields_of
from stepscope.graph.reached_variables import Reach
from stepscope.graph.topology import NodeInfo
from stepscope.values.display import shorten
from stepscope.values.secrets import masked_message
from stepscope.values.tree import storable_text

HANDOFF_TOOL = "handoff_to_"
"""How the names begin of the tools that a framework adds for handing off. The graph's edges show those."""

_STRONGEST_FIRST = ("agent", "model", "person", "tool", "http", "router")
_LONGEST_NAME = 100
_OUR_MODEL = "stepscope.agents.model"
_MODEL_CLIENTS = {"openai.OpenAI", "openai.AsyncOpenAI", "anthropic.Anthropic", "anthropic.AsyncAnthropic"}
_HTTP_MODULES = {"httpx", "requests", "aiohttp", "urllib.request"}
_HTTP_CLIENTS = {"httpx.Client", "httpx.AsyncClient", "requests.Session", "aiohttp.ClientSession"}
_SENDING = {"send", "send_message"}
_COMPUTING = ("BINARY_", "UNARY_", "COMPARE_", "FORMAT_", "LOAD_SMALL_INT", "LOAD_DEREF")


class Traits(NamedTuple):
    """A node's role, with the model that it asks and the tools that it has. What cannot be told is empty."""

    role: str = ""
    model: str = ""
    tools: tuple[str, ...] = ()

    def given_to(self, node: NodeInfo) -> NodeInfo:
        return replace(node, role=self.role, model=self.model, tools=list(self.tools))


def name_in(*candidates: Any) -> str:
    """The first that is text, in a form that may be stored."""
    text = next((each for each in candidates if type(each) is str and each), "")
    return shorten(masked_message(storable_text(text)), _LONGEST_NAME) if text else ""


def class_names(value: Any) -> set[str]:
    """The classes of a value, or a class and its bases, each as `package.Class`. So no library has to be imported."""
    cls = value if issubclass(type(value), type) else type(value)
    return {f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in cls.__mro__}


def combined(found: Iterable[Traits]) -> Traits:
    """Those of a node that uses several things. A model that has tools is an agent."""
    known = [each for each in found if each.role]
    if not known:
        return Traits()
    role = min((each.role for each in known), key=_STRONGEST_FIRST.index)
    models = sorted({name for each in known for name in each.model.split(", ") if name})
    tools = tuple(dict.fromkeys(tool for each in known for tool in each.tools))
    return Traits("agent" if role == "model" and tools else role, ", ".join(models), tools)


def traits_of_object(value: Any) -> Traits:
    """What using it makes of a node, on any engine."""
    if type(value) is ModuleType:
        return Traits("http" if vars(value).get("__name__") in _HTTP_MODULES else "")
    if type(value) is FunctionType:
        return Traits("http" if value.__module__ in ("requests.api", "httpx", "httpx._api") else "")
    if any(base.__module__ == _OUR_MODEL for base in type(value).__mro__):
        return Traits("model", name_in(fields_of(value).get("name")))
    classes = class_names(value)
    if classes & _MODEL_CLIENTS:
        return Traits("model")
    return Traits("http" if classes & _HTTP_CLIENTS else "")


def traits_of_code(reach: Reach, *recognisers: Callable[[Any], Traits]) -> Traits:
    """`recognisers` know the objects of a framework."""
    return combined(recognise(each) for each in reach.objects for recognise in (traits_of_object, *recognisers))


def only_passes_on(function: Any) -> bool:
    """Whether it computes nothing, so that its node is only there for the edges that leave it."""
    body = code_of(function)
    if body is None or not _SENDING.issuperset(body.co_names):
        return False
    has_constants = any(each is not None and each is not function.__doc__ for each in body.co_consts)
    return not has_constants and not any(each.opname.startswith(_COMPUTING) for each in dis.get_instructions(body))
