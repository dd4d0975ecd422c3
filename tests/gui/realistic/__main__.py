"""Takes pictures of the window on realistic workflows: python -m tests.gui.realistic FOLDER [SCENE ...]"""

import argparse
import asyncio
import itertools
import os
import tempfile
from pathlib import Path

from tests.gui.realistic.scenes import SCENES, scripted_model
from tests.gui.screen import run_on_screen


async def shoot_scene(user, scene, size, theme, folder):
    from stepscope_gui.shell.settings import Settings

    with tempfile.TemporaryDirectory() as project:
        os.environ["STEPSCOPE_HOME"] = f"{project}/home"  # so that no scene inherits another's layout
        Settings().set("theme", theme)
        async for moment in scene(user, Path(project), tuple(map(int, size.split("x")))):
            await asyncio.sleep(0.6)
            frame = user.window.geometry()
            picture = user.window.screen().grabWindow(0, frame.x(), frame.y(), frame.width(), frame.height())
            picture.save(str(folder / f"{scene.__name__}-{moment}-{size}-{theme}.png"))
        await user.quit()


def main():
    scenes = {scene.__name__: scene for scene in SCENES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scenes", nargs="*", default=list(scenes), help=", ".join(scenes))
    parser.add_argument("--size", nargs="+", default=["1440x900", "1280x720"])
    parser.add_argument("--theme", nargs="+", default=["dark", "light"])
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)

    async def shoot_all(app, home):
        from tests.gui.user import User

        user = User(app)
        with scripted_model():
            for name, size, theme in itertools.product(given.scenes, given.size, given.theme):
                await shoot_scene(user, scenes[name], size, theme, given.folder)
        await user.__aexit__()

    run_on_screen(shoot_all)


if __name__ == "__main__":
    main()
