"""Where a model is and which key it gets; one request to it, and its answer as plain data."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

import stepscope as ss
from stepscope.agents.extras import import_extra
from stepscope.agents.finish_reasons import is_complete
from stepscope.agents.responses import ResponseAccumulator, error_text, is_error
from stepscope.agents.retry_after import seconds_to_wait
from stepscope.agents.summaries import truncate

if TYPE_CHECKING:
    from httpx2 import Response

    from stepscope.agents.client import Client

_OPENAI = "https://api.openai.com/v1"
MAX_REASON_BYTES = 500
_MIN_MASKED_KEY_LENGTH = 8
_NOT_A_COMPLETION = "answered with something other than a chat completion"


class ModelError(ss.StepscopeError):
    """The error of a model that gave no complete answer. `status` is the HTTP status, if the endpoint refused."""

    retry_after: float = 0
    """The seconds that the endpoint asked to wait, which an `ss.Retry` honours."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def _environment_url() -> str:
    """The endpoint that the OPENAI_ variables are for."""
    return os.environ.get("OPENAI_BASE_URL") or _OPENAI


def _normalized(url: str) -> str:
    address, _, query = url.strip().partition("?")
    address = address.rstrip("/").removesuffix("/chat/completions")  # Azure's portal gives the URL with this
    return f"{address}?{query}" if query else address


@dataclass(frozen=True)
class Endpoint:
    """A server that speaks OpenAI's chat-completions API, with the settings for reaching it."""

    base_url: str | None
    api_key_env: str | None
    timeout: float
    retries: int

    @property
    def url(self) -> str:
        url = _normalized(self.base_url or _environment_url())
        try:
            parts = urlsplit(url)
            is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise ss.StepscopeError("A model's base URL must be like http://127.0.0.1:8080/v1.")
        if "@" in parts.netloc or any(name != "api-version" for name, _ in parse_qsl(parts.query, True)):
            raise ss.StepscopeError(
                "A model's base URL is recorded, so it must hold no password and no query other than api-version."
            )
        return url

    @property
    def _key_name(self) -> str | None:
        """OPENAI_API_KEY goes only where the openai package would send it by itself."""
        uses_default_key = self.base_url is None and (self.url == _OPENAI or os.environ.get("OPENAI_API_KEY"))
        if self.api_key_env:
            return self.api_key_env
        return "OPENAI_API_KEY" if uses_default_key else None

    def _key(self) -> str:
        key = "none" if self._key_name is None else ss.secret(self._key_name)
        if not (key.isascii() and key.isprintable()):
            raise ss.StepscopeError(f"The environment variable {self._key_name} holds what a header cannot carry.")
        return key

    def _mask_key(self, text: str) -> str:
        """An endpoint may repeat the key, which would then go on into state."""
        key = self._key()
        if len(key) < _MIN_MASKED_KEY_LENGTH:
            return text
        return text.replace(key, f"${{{self._key_name}}}")

    def _quoted(self, text: str) -> str:
        return truncate(self._mask_key(text), MAX_REASON_BYTES)

    def _client(self) -> "Client":
        import_extra("openai", "models")
        from stepscope.agents.client import new_client

        address, _, query = self.url.partition("?")
        client = new_client(
            base_url=address,
            default_query=dict(parse_qsl(query)),
            api_key=self._key(),
            timeout=self.timeout,
            max_retries=self.retries,
        )
        client.sends_custom_headers = self.url == _normalized(_environment_url())
        client.sends_account = self.url == _OPENAI
        return client

    def _azure_headers(self) -> dict[str, str]:
        """Azure, whose URLs have an api-version, takes its key in a header of its own."""
        if urlsplit(self.url).query and self._key_name:
            return {"api-key": self._key()}
        return {}

    async def complete(self, request: dict[str, Any], on_text: Callable[[str], None] | None) -> dict[str, Any]:
        """The assistant's message, with `finish_reason` and `usage`. With `on_text` it is streamed."""
        client = await asyncio.to_thread(self._client)  # the imports would freeze the window
        import httpx2
        import openai

        from stepscope.agents.client import post

        who = f"{request['model']} at {self.url}"
        answer = ResponseAccumulator()
        try:
            async with client:
                response = await post(client, request, self._azure_headers(), stream=on_text is not None)
                async with aclosing(response):
                    problem = await self._read(response, answer, on_text)
        except openai.APIStatusError as error:
            refusal = ModelError(f"{who} {self._refusal(error.response)}", error.status_code)
            refusal.retry_after = seconds_to_wait(error.response.headers)
            raise refusal from None
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise ModelError(f"{who} was silent for {self.timeout:g} seconds.") from None
        except (openai.APIError, httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            cause = str(error.__cause__ or "") or str(error) or type(error).__name__
            problem = self._problem(answer, "gave no answer", cause)
        if problem:
            raise ModelError(f"{who} {problem}")
        return answer.to_message(self._mask_key)

    async def _read(
        self, response: "Response", answer: ResponseAccumulator, on_text: Callable[[str], None] | None
    ) -> str:
        """Adds the response to `answer`. Returns what is wrong with it, if anything."""
        from stepscope.agents.client import documents_in

        document = None
        is_event = False
        async with aclosing(documents_in(response)) as documents:
            async for document, is_event in documents:
                if is_error(document):
                    return self._problem(answer, "answered with an error", document)
                try:
                    text = answer.add(document, "delta" if is_event else "message")
                except (AttributeError, TypeError):
                    return self._problem(answer, _NOT_A_COMPLETION, document)
                if on_text is not None:
                    on_text(self._mask_key(text))
        if answer.error and is_complete(answer.finish_reason or "stop"):
            return self._problem(answer, "answered with an error", answer.error)
        if not answer.has_begun:
            return self._problem(answer, _NOT_A_COMPLETION, document or "an empty body")
        if is_event and answer.finish_reason is None:
            return "broke off its answer: the stream ended early."
        return ""

    def _problem(self, answer: ResponseAccumulator, what: str, detail: Any) -> str:
        if answer.has_begun:
            what = "broke off its answer"
        return f"{what}: {self._quoted(error_text(detail))}"

    def _refusal(self, response: "Response") -> str:
        from stepscope.agents.client import body_of

        status = response.status_code
        if response.has_redirect_location:
            location = self._quoted(response.headers["location"])
            return f"redirected with {status} to {location}, which is not followed. Give the right base URL."
        message = f"refused with {status}: {self._quoted(error_text(body_of(response)) or response.reason_phrase)}"
        if wait := response.headers.get("retry-after"):
            message += f" (Retry-After: {self._quoted(wait)})"
        if status == 401 and self.base_url and not self.api_key_env:
            message += " No key was sent: name its environment variable in api_key_env."
        return message
