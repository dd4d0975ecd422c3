"""A virtual environment with other packages than ours, which is made once and kept in the cache."""

import hashlib
import subprocess
import sys

from uv import find_uv_bin

from tests.services.common import ServiceError, made_once


def environment_with(requirements):
    """The folder of one that has what a file of requirements lists."""

    def install(folder):
        for arguments in (
            ["venv", "--python", sys.executable, folder],
            ["pip", "install", "--compile-bytecode", "--python", folder, "--requirement", requirements],
        ):
            done = subprocess.run([find_uv_bin(), *arguments], capture_output=True, text=True)
            if done.returncode:
                raise ServiceError(f"uv could not install {requirements.name}:\n{done.stderr}")

    digest = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:12]
    return made_once(f"{requirements.stem}-{digest}", install)
