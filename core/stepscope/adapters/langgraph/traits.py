"""What the nodes of a graph are to their user: agents, tools, people and routers. None of their code runs."""

import re
from collections import Counter
from types import FunctionType, MethodType
from typing import Any, TypeGuard, get_args

from langgraph.types import interrupt

from stepscope.graph import code
from stepscope.graph.code_owners import is_users_file
from stepscope.graph.node_roles import TITLES
from stepscope.graph.node_traits import Traits, class_names, combined, name_in, traits_of_code
from stepscope.graph.object_fingerprints import enclosed_by, fields_of, is_users_module
from stepscope.graph.reached_variables import reach_of

_MAX_DEPTH = 6
_WRAPPED = ("bound", "runnable", "default", "first", "middle", "last", "steps__")
"""The fields in which a runnable holds others."""
_MODEL_NAMES = ("model_name", "model", "model_id", "deployment_name")
_AGENT_MAKERS = ("create_agent.", "create_react_agent.")
_APPROVAL = "langchain.HumanInTheLoopMiddleware"
_HOOK = re.compile(r"(?P<middleware>.+)\.(?P<hook>(?:before|after)_(?:agent|model))")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def traits_of_node(bound: Any, given: Any) -> Traits:
    """`bound` is the node's runnable, and `given` what was given for it."""
    if "langgraph.ToolNode" in class_names(bound):
        return Traits("tool", tools=tuple(map(name_in, tools_of(bound))))
    if type(given) is MethodType and _APPROVAL in class_names(given.__self__):
        return Traits("person")
    if _is_agents_model(given):
        return _traits_of_agents_model(given)
    reach = reach_of(given)
    return combined([_recognise(bound), traits_of_code(reach, _recognise)])


def tools_of(tool_node: Any) -> dict[str, Any]:
    fields = fields_of(tool_node)
    return dict(fields.get("_tools_by_name") or fields.get("tools_by_name") or {})


def traits_of_agent(graph: Any) -> Traits:
    """Empty unless the graph is one of the framework's ready-made agents."""
    functions = (fields_of(node.bound).get("func") for node in graph.nodes.values())
    found = [_traits_of_agents_model(each) for each in functions if _is_agents_model(each)]
    return found[0]._replace(role="agent") if found else Traits()


def _is_agents_model(function: Any) -> TypeGuard[FunctionType]:
    if type(function) is not FunctionType or is_users_file(function.__code__.co_filename):
        return False
    return function.__qualname__.startswith(_AGENT_MAKERS) and "model" in function.__name__


def _traits_of_agents_model(function: FunctionType) -> Traits:
    enclosed = enclosed_by(function)
    tools = Traits("model", tools=_tool_names(enclosed.get("default_tools")))
    return combined([tools, *map(_recognise, enclosed.values())])


def _recognise(value: Any, depth: int = 0) -> Traits:
    if value is interrupt:
        return Traits("person")
    if type(value) is FunctionType:
        return Traits("model" if value.__name__ == "init_chat_model" else "")
    classes = class_names(value)
    if "langchain_core.Runnable" not in classes or depth == _MAX_DEPTH:
        return Traits()
    fields = {} if issubclass(type(value), type) else fields_of(value)
    if "langchain_core.BaseLanguageModel" in classes:
        return Traits("model", name_in(*map(fields.get, _MODEL_NAMES)))
    if "langchain._ConfigurableModel" in classes:
        return Traits("model")
    if "langchain_core.BaseTool" in classes and fields:
        return Traits("tool", tools=_tool_names([value]))
    if "langgraph.Pregel" in classes and fields:
        return traits_of_agent(value)
    found = [_recognise(each, depth + 1) for name in _WRAPPED for each in _items(fields.get(name))]
    options = fields.get("kwargs")
    if type(options) is dict and "ls_structured_output_format" not in options:  # whose one tool is only a form
        found += [Traits("model", tools=names)] if (names := _tool_names(options.get("tools"))) else []
    return combined(found)


def _items(value: Any) -> list[Any]:
    if type(value) is dict:
        return list(value.values())
    return list(value) if type(value) in (list, tuple) else [value]


def _tool_names(tools: Any) -> tuple[str, ...]:
    """Of tools as objects, or in the form in which a provider takes them."""
    names = []
    for tool in _items(tools):
        fields = tool if type(tool) is dict else fields_of(tool)
        inner = fields.get("function")
        names.append(name_in(inner.get("name") if type(inner) is dict else "", fields.get("name"), fields.get("type")))
    return tuple(filter(None, names))


def only_commands_a_move(function: Any) -> bool:
    """Whether it returns Commands that say where to go, and update nothing."""
    body = code.code_of(function)
    if body is None or "Command" not in body.co_names:
        return False
    keywords = {name for each in body.co_consts if type(each) is tuple for name in each if type(name) is str}
    return "goto" in keywords and "update" not in keywords


def titles_in(graph: Any) -> dict[str, str]:
    """Short names for the nodes of middleware, whose ids are such as `HumanInTheLoopMiddleware.after_model`."""
    hooks = [match for name in graph.nodes if (match := _HOOK.fullmatch(name))]
    short = {each[0]: TITLES.get(each[0]) or _title_of(each["middleware"]) for each in hooks}
    uses = Counter([*short.values(), *graph.nodes])
    return {
        each[0]: name_in(short[each[0]] + ("" if uses[short[each[0]]] == 1 else f" {each['hook'].replace('_', ' ')}"))
        for each in hooks
    }


def _title_of(middleware: str) -> str:
    words = _WORD_START.sub(" ", middleware.replace("Middleware", "") or middleware).split()
    return " ".join(word.lower() if word.istitle() else word for word in words)


def private_keys(graph: Any) -> list[str]:
    """The keys of its state that the framework and its middleware keep for themselves."""
    schemas = getattr(getattr(graph, "builder", None), "schemas", ())
    declared = [each for schema in schemas for each in getattr(schema, "__annotations__", {}).items()]
    keys = {key for key, annotation in declared if _is_private(annotation)}
    return sorted(keys - _declared_by_users_middleware(graph))


def _is_private(annotation: Any) -> bool:
    if "langchain.OmitFromSchema" in class_names(annotation):
        return bool(annotation.input and annotation.output)
    return any(map(_is_private, get_args(annotation)))


def _declared_by_users_middleware(graph: Any) -> set[str]:
    functions = [fields_of(node.bound).get(name) for node in graph.nodes.values() for name in ("func", "afunc")]
    owners = [type(each.__self__) for each in functions if type(each) is MethodType]
    schemas = [vars(base)["state_schema"] for cls in owners for base in cls.__mro__ if "state_schema" in vars(base)]
    keys: dict[bool, set[str]] = {True: set(), False: set()}
    for schema in schemas:
        if isinstance(schema, type):
            keys[is_users_module(schema.__module__)].update(schema.__annotations__)
    return keys[True] - keys[False]  # a schema also lists the keys that it inherits
