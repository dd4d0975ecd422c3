import http.server
import json
import textwrap
import threading

import pytest

from stepscope.graph.importing import importing_afresh


@pytest.fixture
def write(tmp_path):
    """Writes a file of a project. The modules that the test imported from it are forgotten afterwards."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    yield write
    with importing_afresh(set()):
        pass


class Echo(http.server.BaseHTTPRequestHandler):
    """A handler that echoes each request. A path such as /status/503 gets that status, and /silent no reply, once."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        is_first = all(each["path"] != self.path for each in self.server.seen)
        self.server.seen.append({"method": self.command, "path": self.path, "headers": headers, "body": body})
        if self.path == "/silent" and is_first:
            return
        data = b" " * (11 * 2**20) if self.path == "/huge" else json.dumps(self.server.seen[-1]).encode()
        self.send_response(int(self.path[8:]) if self.path.startswith("/status/") and is_first else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
