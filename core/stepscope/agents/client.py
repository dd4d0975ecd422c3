"""The only use of the `openai` client. It is slow to import, so this module is imported at the first request."""

import io
import json
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any

import httpx2
import openai

_KEEPS_THE_REQUEST = (307, 308)


class Client(openai.AsyncOpenAI):
    """An OpenAI client that leaves out the headers from the environment that are meant for another endpoint."""

    sends_custom_headers = False
    sends_account = False

    @property
    def default_headers(self) -> dict[str, Any]:
        if self.sends_custom_headers:
            return super().default_headers
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}
        account = {"OpenAI-Organization": self.organization, "OpenAI-Project": self.project}
        if self.sends_account:
            headers |= {name: value for name, value in account.items() if value}
        return headers | self.auth_headers


def new_client(**settings: Any) -> Client:
    http_client = openai.DefaultAsyncHttpxClient(event_hooks={"response": [_check_redirect]})
    client = Client(http_client=http_client, **settings)
    client.chat.completions.with_raw_response  # noqa: B018 - imports its modules now, in this thread
    return client


async def _check_redirect(response: httpx2.Response) -> None:
    """Only one that repeats the request at the same server is followed, so that no key or prompt goes elsewhere."""
    if not response.has_redirect_location:
        return
    old = response.url
    new = old.join(response.headers["location"])
    is_same_server = (new.host, new.port) == (old.host, old.port) and new.scheme in (old.scheme, "https")
    if not (is_same_server and response.status_code in _KEEPS_THE_REQUEST):
        raise openai.APIStatusError("The redirect was not followed.", response=response, body=None)


async def post(client: Client, request: dict[str, Any], headers: dict[str, str], *, stream: bool) -> httpx2.Response:
    """A response with a status of success. It is not parsed, as the client knows only OpenAI's own shapes."""
    options = dict(request)
    given = {"model": options.pop("model"), "messages": options.pop("messages"), "extra_body": options}
    if stream:
        given |= {"stream": True, "stream_options": {"include_usage": True}}
    try:
        raw = await client.chat.completions.with_raw_response.create(**given, extra_headers=headers)
    except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
        # Some models take the limit only by its newer name, and say so. Other endpoints know only the older one.
        if "max_tokens" not in request or "max_completion_tokens" not in error.response.text:
            raise
        renamed = {"max_completion_tokens": request["max_tokens"], **request}
        del renamed["max_tokens"]
        return await post(client, renamed, headers, stream=stream)
    response: httpx2.Response = raw.http_response
    return response


async def documents_in(response: httpx2.Response) -> AsyncGenerator[tuple[Any, bool], None]:
    """Each server-sent event or else the whole body, and whether it is an event. What is not JSON comes as text.

    Endpoints do not always answer in the form that was asked for, or that they name. The client's own reader would
    drop such a body, and also the first event after a byte order mark.
    """
    event: dict[str, list[str]] = {}
    body: list[str] = []
    has_events = False
    async for line in _lines_of(response):
        name, _, value = line.partition(":")
        if name in ("data", "error", "event"):
            event.setdefault(name, []).append(value.strip(" "))
        elif line:
            body.append(line)
        elif event:
            has_events = True
            if text := "\n".join(event.get("error") or event.get("data", [])):
                if text.startswith("[DONE]"):
                    return
                is_error = "error" in event or event.get("event") == ["error"]
                yield {"error": _parsed(text)} if is_error else _parsed(text), True
            event = {}
    if not has_events:
        yield _parsed("\n".join(line for line in body if not line.startswith(":"))), False


async def _lines_of(response: httpx2.Response) -> AsyncIterator[str]:
    """The last is empty, and so ends an event. `aiter_lines` would also break at characters that JSON may hold."""
    response.encoding = "utf-8-sig"
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    async for text in response.aiter_text():
        *lines, rest = (rest + newlines.decode(text)).split("\n")
        for line in lines:
            yield line
    yield rest
    yield ""


def body_of(refusal: httpx2.Response) -> Any:
    try:
        return _parsed(refusal.content.decode("utf-8-sig", "replace").strip())
    except httpx2.ResponseNotRead:  # the client gave up on it
        return ""


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
