"""llama-server, serving SmolLM2 to the `openai` client."""

import contextlib

import httpx

from tests.services import smollm
from tests.services.common import conda_program, free_port, made_once, running


class LlamaServer:
    """A server with a small real model, on a free port."""

    model = "smollm2"

    def __init__(self, log):
        program = conda_program("llama-server", "llama.cpp=*=cpu*")
        weights = made_once("smollm2-135m-instruct.gguf", smollm.convert)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/v1"
        command = [program, "--model", weights, "--alias", self.model, "--host", "127.0.0.1", "--port", str(port)]
        command += ["--threads", "1", "--ctx-size", "2048", "--parallel", "1", "--offline"]
        self._process = contextlib.ExitStack()
        self._process.enter_context(running(command, self.is_up, log))

    def is_up(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self._process.close()
