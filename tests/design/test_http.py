"""What the `http` built-in makes of each kind of response."""

import asyncio
import gzip
import http.server
import json
import math
import threading
import tracemalloc
import zlib
from decimal import Decimal
from urllib.parse import quote

import pytest

import stepscope as ss
from stepscope.blueprint.builtins import Http
from stepscope.runtime.notes import capturing
from tests.engine.parts import chain, driven, resumed, show
from tests.stored_text import stored_text
from tests.support import drain

JSON = {"Content-Type": "application/json"}
AT_ONCE = ss.Retry(delay=0)


class Scripted(http.server.BaseHTTPRequestHandler):
    """A handler that gives the server's replies in turn, and then the last one again."""

    def answer(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        replies = self.server.replies
        status, headers, body = replies[min(len(self.server.keys), len(replies) - 1)]
        self.server.keys.append(self.headers.get("idempotency-key"))
        self.send_response_only(status)
        for name, values in ({"Content-Length": str(len(body))} | headers).items():
            for value in values if isinstance(values, list) else [values]:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


class Site:
    """A server, and a workflow that calls it once."""

    def __init__(self, server):
        self.server = server
        self.manager = ss.CheckpointManager.in_memory()

    @property
    def calls(self):
        return len(self.server.keys)

    async def call(self, *replies, **options):
        self.server.replies, self.server.keys = replies, []
        url = f"http://127.0.0.1:{self.server.server_port}/"
        self.workflow = lambda: chain(Http("call", url=url, **options), show).build()
        return await driven(self.workflow(), manager=self.manager)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with http.server.HTTPServer(("127.0.0.1", 0), Scripted) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.001,))
        thread.start()
        yield Site(server)
        server.shutdown()
        thread.join()


async def went_back(run):
    await run.restore(f"{run.id}-0")
    await drain(run)
    return run


@pytest.mark.parametrize(
    ("method", "reply"),
    [
        *(("POST", (status, {}, b"")) for status in (301, 302, 502, 504, 524)),
        *((method, (502, {"Retry-After": "0"}, b"")) for method in ("PUT", "PATCH", "DELETE")),
        ("POST", (200, {"Content-Length": "100"}, b"cut")),
        ("POST", (200, {"Content-Encoding": "gzip"}, gzip.compress(b"text" * 100)[:-12])),
        ("POST", (302, {"Location": "http://xn--/"}, b"")),
    ],
)
async def test_a_write_that_may_have_taken_effect_is_not_sent_again_unasked(site, method, reply):
    run = await site.call(reply, method=method, retry=AT_ONCE)
    assert run.status == "waiting" and "may or may not have taken effect" in run.requests[0].data["doubt"]
    await (await went_back(run)).close()
    run = await resumed(site.workflow(), site.manager, run)
    assert (run.status, site.calls) == ("waiting", 1)


@pytest.mark.parametrize(("status", "allow_errors"), [(303, False), (303, True), (302, True), (502, True)])
async def test_a_write_that_is_sent_on_is_done(site, status, allow_errors):
    reply = status, {"Location": "/orders/7"}, b""
    run = await went_back(await site.call(reply, method="POST", retry=AT_ONCE, allow_errors=allow_errors))
    assert (run.outputs[0]["status"], run.outputs[0]["headers"]["location"], site.calls) == (status, "/orders/7", 1)


@pytest.mark.parametrize(
    ("method", "status", "keyed"),
    [*(("POST", status, False) for status in (307, 308, 408, 429, 500, 503)), ("POST", 502, True), ("GET", 502, False)],
)
async def test_a_request_that_is_safe_to_repeat_is_retried(site, method, status, keyed):
    replies = (status, {}, b""), (200, {}, b"")
    run = await site.call(*replies, method=method, honours_idempotency_key=keyed, retry=AT_ONCE)
    first, second = site.server.keys
    assert (run.status, first, first is not None) == ("finished", second, keyed)


async def test_a_refused_repeat_does_not_settle_a_write_with_a_key(site):
    options = {"method": "POST", "honours_idempotency_key": True, "retry": AT_ONCE}
    run = await site.call((504, {}, b""), (429, {}, b""), body="1", **options)
    other_body = Http("call", url=f"http://127.0.0.1:{site.server.server_port}/", body="2", **options)
    run = await resumed(chain(other_body, show).build(), site.manager, run)
    assert (run.status, site.calls) == ("waiting", 3)


@pytest.mark.parametrize(("method", "status"), [("GET", 301), ("GET", 303), ("POST", 308)])
async def test_a_redirect_is_named(site, method, status):
    run = await site.call((status, {"Location": "https://example.com/new"}, b""), method=method)
    assert f"{status}, a redirect to https://example.com/new" in str(run.error)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:09 GMT", "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}, 9),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 2),
        ({"Retry-After": "Fri Dec 31 23:59:59 9999"}, 60),
        ({"Retry-After": "9" * 400}, 60),
        ({"Retry-After": "1"}, 2),
        ({"Retry-After": "nan"}, 2),
    ],
)
async def test_a_retry_waits_as_the_server_asks_up_to_its_longest_delay(site, headers, seconds, monkeypatch):
    sleep = asyncio.sleep
    waits = []

    def note_wait(delay, *more):
        waits.append(delay)
        return sleep(0, *more)

    monkeypatch.setattr(asyncio, "sleep", note_wait)
    run = await site.call((429, headers, b""), (200, {}, b""), retry=ss.Retry(delay=2))
    assert (run.status, max(waits)) == ("finished", seconds)


def typed(content_type):
    return {"Content-Type": content_type}


@pytest.mark.parametrize(
    ("headers", "data", "body"),
    [
        *((JSON, '["é"]'.encode(encoding), ["é"]) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        (typed("application/json; charset=utf-8"), '["é"]'.encode("utf-8-sig"), ["é"]),
        (typed("application/json; charset=latin-1"), '["é"]'.encode("latin-1"), ["é"]),
        (JSON, b'["\\ud800", Infinity, 1e999, 36893488147419103232]', ["\ud800", math.inf, Decimal("1e999"), 2**65]),
        (JSON, b"9" * 5000, "9" * 5000),
        (JSON, b"[" * 200 + b"]" * 200, "[" * 200 + "]" * 200),
        (typed("application/json; charset=iso-8859-1"), '["é"]'.encode("utf-8-sig"), ["é"]),
        (typed("text/plain; charset=shift_jis"), "日本".encode("shift_jis"), "日本"),
        (typed("text/plain; charset=utf8mb4"), "é".encode(), "é"),
        (typed("text/plain; charset=hex"), b"ab", "ab"),
        (typed("application/octet-stream"), b"caf\xe9", b"caf\xe9"),
        (typed("image/png"), b"\x89PNG\r\n", b"\x89PNG\r\n"),
        (typed("application/pdf"), b"%PDF-1.4", b"%PDF-1.4"),
        (typed("image/svg+xml"), b"<svg/>", "<svg/>"),
        (typed("application/octet-stream"), b"\0\1", b"\0\1"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"one ") + gzip.compress(b"two"), "one two"),
        ({"Content-Encoding": "gzip"}, gzip.compress(b"text") + b"\r\n" * 200, "text"),
        ({"Content-Encoding": "deflate, gzip"}, gzip.compress(zlib.compress(b"text")), "text"),
    ],
    ids=lambda value: repr(value)[:40] if isinstance(value, dict) else "",
)
async def test_a_body_is_parsed_or_kept_whole(site, headers, data, body):
    with capturing():
        run = await site.call((200, headers, data))
    assert run.outputs[0]["body"] == body
    assert "were replaced" not in stored_text(site.manager)


@pytest.mark.parametrize(
    ("content_type", "data", "body"),
    [
        ("application/json", b'{"a": "caf\xe9"}', {"a": "caf\ufffd"}),
        ("text/html; charset=utf-8", b"a \xa0 page", "a \ufffd page"),
        ("text/plain; charset=us-ascii", "é".encode(), "\ufffd\ufffd"),
        ("application/rss+xml", b"<a>\xe9</a>", "<a>\ufffd</a>"),
    ],
)
async def test_invalid_bytes_in_text_are_replaced_with_a_warning(site, content_type, data, body):
    with capturing():
        run = await site.call((200, typed(content_type), data))
    assert run.outputs[0]["body"] == body
    assert "Its invalid bytes were replaced" in stored_text(site.manager)


@pytest.mark.parametrize(("compression", "wbits"), [("gzip", 31), ("deflate", 15)])
async def test_a_small_body_that_unpacks_to_a_huge_one_is_refused_unpacked(site, compression, wbits):
    packer = zlib.compressobj(wbits=wbits)
    data = b"".join(packer.compress(bytes(2**20)) for _ in range(60)) + packer.flush()
    tracemalloc.start()
    try:
        run = await site.call((200, {"Content-Encoding": compression}, data))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "larger than 10 MB" in str(run.error) and peak < 40 * 2**20


async def test_repeated_headers_are_joined(site):
    run = await site.call((200, {"Link": ["<a>", "<b>"]}, b""))
    assert run.outputs[0]["headers"]["link"] == "<a>, <b>"


KEY = "Zq7x/ab+Kv93mPt"


@pytest.mark.parametrize("status", [200, 302, 401])
@pytest.mark.parametrize(
    ("key", "headers", "data"),
    [
        (KEY, JSON, json.dumps({KEY: [KEY]}).replace("/", "\\/").encode()),
        (KEY, JSON, json.dumps(json.dumps(KEY).replace("+", "\\u002B")).encode("utf-16")),
        (KEY, {"Location": "/login?key=" + quote(KEY, safe="")}, b""),
        (KEY, {}, b"\xff" + KEY.encode()),
        (KEY, {}, b"-" * 195 + KEY.encode()),
        ("937193719371", JSON, b"[937193719371]"),
    ],
    ids=["slashes", "nested", "location", "bytes", "shortened", "number"],
)
async def test_a_key_that_the_server_repeats_is_not_stored(site, status, key, headers, data, monkeypatch):
    monkeypatch.setenv("SHOP", key)
    await site.call((status, headers, data), secret_headers={"X-Key": "$SHOP"})
    stored = stored_text(site.manager)
    assert site.calls == 1 and not [part for part in ("Zq7x", "Kv93mPt", "937193719371") if part in stored]
