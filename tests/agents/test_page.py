import re
from pathlib import Path

import stepscope as ss
from tests.agents.fake_model import Reply
from tests.engine.parts import driven

PAGE = (Path(__file__).parents[2] / "docs" / "agents.md").read_text("utf-8")


async def test_the_samples_run(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script += [Reply(calls=[("add", {"a": 1, "b": 2})]), "It is 3.", "An outline", "A draft"]
    names = {"__name__": "sample"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names)
    assistant, author, librarian = (ss.WorkflowBuilder(names[name]) for name in ("assistant", "author", "librarian"))

    assert (await driven(assistant.build(), "One and two?")).outputs == ["It is 3."]
    assert (await driven(author.add_edge(names["author"], names["author"]).build(), "Bees")).status == "finished"
    assert server.requests[-1]["messages"][0]["content"] == "Draft: Bees"
    assert (await driven(librarian.build(), "dancing")).outputs == [[("Bees dance to share directions.", 1.0)]]
