"""Each sample in docs/design-format.md begins with a comment that says what it outputs."""

import json
import re
from pathlib import Path

import stepscope as ss
from stepscope.design.model.builtin_entries import BUILTINS
from tests.support import drain

PAGE = (Path(__file__).parents[2] / "docs" / "design-format.md").read_text(encoding="utf-8")


async def test_the_samples_output_what_they_say(write, server, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "token")
    samples = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    assert samples
    async with ss.CheckpointManager.in_memory() as manager:
        for sample in samples:
            name, answer, outputs = re.match(r"# (\S+\.yaml)(?:, answered (.*),)? outputs (.*)", sample).groups()
            path = write(name, re.sub(r"https?://[^/]+", server.url, sample))
            run = await ss.start(ss.load_design(path), checkpoints=manager)
            await drain(run, [json.loads(answer)] if answer else [])
            assert run.outputs == json.loads(outputs), run.error


def test_every_built_in_and_argument_is_described():
    names = [name for use, entry in BUILTINS.items() for name in (use, *entry.parameters["properties"])]
    assert [name for name in names if f"`{name}`" not in PAGE] == []
