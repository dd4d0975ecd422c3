"""Replays a recorded run on the code as it is now.

No effect is called, but handlers do run: whatever they do outside ctx.effect happens again.
"""

from pathlib import Path

from stepscope.testing import check_replay

HERE = Path(__file__).resolve().parent


def test_shop_run():
    check_replay(HERE / "shop.yaml", HERE / "replay.stepscope")
