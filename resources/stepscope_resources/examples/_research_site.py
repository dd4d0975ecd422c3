"""The outside world of example:research: a small site and a receiver of reports, served on loopback.

What they have seen is kept in a file, as a real server's memory outlasts its clients.
"""

import contextlib
import http.client
import sqlite3
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from stepscope_resources.home import make_private_folder, user_folder

PAGES = {
    "/cluster": "The winter cluster\n"
    "Honey bees do not hibernate. When the air falls below about 14 °C, the bees gather in a cluster on the combs. "
    "Bees in the core make heat in winter by shivering their flight muscles. "
    "Those outside pack tightly and insulate the rest. The cluster shrinks as the night gets colder.",
    "/stores": "Honey stores\n"
    "No flowers bloom in a northern winter, so the bees live on the honey that they stored in summer. "
    "A colony may eat 20 kg of honey or more to get through the winter. "
    "The cluster creeps upward as it empties the cells. Beekeepers lift one side of a hive to judge what is left.",
    "/members": "Members' newsletter\nThis is for members only.",
    "/winter-bees": "Winter bees\n"
    "A worker that hatches in summer lives for about six weeks. "
    "Winter bees hatch in autumn, carry larger fat bodies, and live for up to six months. "
    "The drones are driven out before the frost. In late winter the queen lays again, and these bees feed the brood.",
    "/threats": "What goes wrong\n"
    "Cold alone seldom kills a strong colony. Varroa mites spread viruses that shorten the lives of winter bees. "
    "Damp does harm too, when it condenses under the roof and drips on the cluster. "
    "Many colonies starve in early spring, when brood is growing and the honey is nearly gone.",
}
FORBIDDEN, SLOW_ONCE = "/members", "/winter-bees"


def folder() -> Path:
    return user_folder() / "research"


@contextlib.contextmanager
def records() -> Iterator[sqlite3.Connection]:
    make_private_folder(folder())
    with contextlib.closing(sqlite3.connect(folder() / "site.db", timeout=30)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS visits (visitor TEXT, path TEXT)")
        db.execute("CREATE TABLE IF NOT EXISTS reports (number INTEGER PRIMARY KEY, visitor, key UNIQUE, text)")
        yield db


class _Handler(BaseHTTPRequestHandler):
    def _count_visit(self, db: sqlite3.Connection) -> int:
        visit = self.headers["User-Agent"], self.path
        db.execute("INSERT INTO visits VALUES (?, ?)", visit)
        return int(db.execute("SELECT count(*) FROM visits WHERE visitor = ? AND path = ?", visit).fetchone()[0])

    def do_GET(self) -> None:
        with records() as db:
            visits = self._count_visit(db)
        if self.path == SLOW_ONCE and visits == 1:
            self.rfile.read(1)  # says nothing until the client hangs up
        elif self.path == "/":
            self._answer(200, "\n".join(f"{path} {text.splitlines()[0]}" for path, text in PAGES.items()))
        elif self.path == FORBIDDEN:
            self._answer(403, "Forbidden")
        else:
            self._answer(*((200, PAGES[self.path]) if self.path in PAGES else (404, "Not Found")))

    def do_POST(self) -> None:
        """A report whose key it has seen is not taken again, and gets the first one's answer."""
        text, key = self.rfile.read(int(self.headers["Content-Length"])).decode(), self.headers["Idempotency-Key"]
        with records() as db:
            self._count_visit(db)
            report = self.headers["User-Agent"], key, text
            added = db.execute("INSERT OR IGNORE INTO reports VALUES (NULL, ?, ?, ?)", report).lastrowid
            known = db.execute("SELECT number FROM reports WHERE key = ?", (key,)).fetchone()
        self._answer(201, f"report {known[0] if known else added}")

    def _answer(self, status: int, text: str) -> None:
        with contextlib.suppress(ConnectionError):  # the client gave up
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def connection(timeout: float) -> Iterator[http.client.HTTPConnection]:
    """To a server that lives for this one request, so that the example leaves nothing running."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.timeout = 30
        accepting = threading.Thread(target=server.handle_request, daemon=True)
        accepting.start()
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.server_port, timeout)) as client:
            yield client
        accepting.join()
