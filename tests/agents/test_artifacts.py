import hashlib
import random

import pytest

import stepscope as ss
from stepscope.agents import Artifact
from tests.agents.chains import chain, error_of, result_of, run_chain
from tests.engine.parts import rehydrated
from tests.support import drain


async def keep(ctx, text):
    ctx.shared["draft"] = Artifact.store(ctx, "draft.md", text)
    return ctx.shared["draft"]


async def read(ctx, message):
    return ctx.shared["draft"].read_text(ctx)


async def test_an_artifact_comes_back_in_a_later_step_a_fork_and_outside_the_run(manager):
    text = "Café\r\n\0🐝"
    run = await run_chain(keep, read, manager=manager, message=text)
    data = text.encode()
    assert run.outputs == [Artifact("draft.md", "text/markdown", len(data), hashlib.sha256(data).hexdigest()), text]
    fork = await rehydrated(chain(keep, read), manager, run, 1)
    await drain(fork)
    assert fork.outputs[1] == text
    assert await manager.content(fork.id, run.outputs[0].sha256) == data


async def test_equal_content_is_stored_once_over_steps_names_and_runs(tmp_path):
    data = random.Random(1).randbytes(2_000_000)

    async def store(ctx, name):
        return Artifact.store(ctx, f"{name}{ctx.step}.bin", data)

    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        runs = [await run_chain(*[store] * 5, manager=manager, message=name) for name in "abc"]
    assert len({artifact.sha256 for run in runs for artifact in run.outputs}) == 1
    assert len(data) < sum(file.stat().st_size for file in tmp_path.glob("runs.db*")) < 2 * len(data)


async def test_an_artifact_outlives_pruning_and_travels_in_an_export(manager, tmp_path):
    run = await run_chain(keep, read, manager=manager, message="kept")
    fork = await rehydrated(chain(keep, read), manager, run, 1)
    await fork.close()
    await manager.prune(keep_runs=1)
    await manager.export(fork.id, tmp_path / "export.db")
    async with ss.CheckpointManager.sqlite(tmp_path / "export.db") as exported:
        for each in (manager, exported):
            async with await ss.resume(chain(keep, read), fork.id, checkpoints=each) as resumed:
                await drain(resumed)
            assert resumed.outputs[1] == "kept"


@pytest.mark.parametrize(
    ("name", "content", "media_type"),
    [("a.PNG", b"", "image/png"), ("notes", "text", "text/plain"), ("dump", b"\xff", "application/octet-stream")],
)
async def test_the_media_type_follows_the_name_or_else_the_content(name, content, media_type):
    async def store(ctx, message):
        return Artifact.store(ctx, name, content)

    assert (await result_of(store)).media_type == media_type


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda ctx: Artifact.store(ctx, "", "text"), "needs a name"),
        (lambda ctx: Artifact.store(ctx, "a.json", {}), "a.json must be text or bytes, not a dict"),
        (lambda ctx: Artifact.store(ctx, "a.txt", "ab\ud800"), "a.txt has a lone surrogate at 2"),
        (lambda ctx: Artifact.store(ctx, "a.bin", b"\xff").read_text(ctx), "a.bin is not utf-8 text"),
        (lambda ctx: Artifact("a.txt", "text/plain", 1, "0" * 64).read_bytes(ctx), "has no content"),
    ],
)
async def test_misuse_is_explained(use, message):
    async def body(ctx, _):
        use(ctx)

    assert message in str(await error_of(body))
