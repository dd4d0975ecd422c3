"""Keeps the secrets in the keywords of `Workflow.run` out of checkpoints. This works without Agent Framework."""

from collections.abc import Iterator
from typing import Any

from stepscope.history.document import CheckpointDocument
from stepscope.runtime.options import GivenOptions, as_data, options_for, with_texts
from stepscope.values.display import plain
from stepscope.values.paths import Steps, format_steps
from stepscope.values.secrets import masked
from stepscope.values.tree import Tree

_MARK = "${secret at "


def _texts_in(data: Any, steps: Steps = ()) -> Iterator[tuple[str, str]]:
    """Each text of JSON data, after the mark that stands for its place."""
    if isinstance(data, str):
        yield f"{_MARK}{format_steps(steps)}}}", data
    elif isinstance(data, (dict, list)):
        for step, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _texts_in(item, (*steps, step))


def marks_for(arguments: dict[str, Any], about: dict[str, Tree]) -> dict[str, str]:
    """A mark for each text of the keywords that the shown config masks."""
    shown = dict(_texts_in(plain(about.get("config"))))
    return {text: mark for mark, text in _texts_in(as_data(arguments)) if shown.get(mark, text) != text}


def _by_name(text: str) -> str:
    """With the names of the variables whose secrets it holds, provided that these give the same text back."""
    shown = str(masked(text))
    if shown == text or _with_variables({"text": shown})["text"] != text:
        return text
    return shown


def _with_variables(tree: Tree) -> Tree:
    return options_for(GivenOptions({"config": tree}))["config"]


def stand_ins_for(stored: Tree, restored: Tree) -> dict[str, str]:
    """One for each secret that `with_secrets` put back. A variable's name holds even if the config was replaced."""
    stand_ins = {}
    for (_, stand_in), (_, text) in zip(_texts_in(stored), _texts_in(restored), strict=True):
        if text != stand_in:
            by_name = _by_name(text)
            stand_ins[text] = stand_in if by_name == text else by_name
    return stand_ins


def without_secrets(keywords: Tree, stand_ins: dict[str, str]) -> Tree:
    """The framework's own copy of the keywords, with a stand-in for each secret.

    Keywords that came from one of the framework's own checkpoints are in no config, so they have no marks.
    """
    return with_texts(keywords, lambda text, steps: stand_ins.get(text) or _by_name(text))


def with_secrets(stored: Tree, arguments: dict[str, Any], document: CheckpointDocument) -> Tree:
    """The reverse of `without_secrets`. Each comes from `arguments`, or else from the environment."""
    texts = dict(_texts_in(as_data(arguments)))

    def restore(text: str, steps: Steps) -> str:
        if text.startswith(_MARK) and text not in texts:
            options = options_for(GivenOptions(earlier={"config": as_data(arguments)}), document)
            return dict(_texts_in(options.get("config"))).get(text, text)
        return texts.get(text, text)

    return with_texts(_with_variables(stored), restore)
