"""The only use of the `openai` client: one request, and its answer as plain data."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import stepscope as ss
from stepscope.agents.extras import import_extra
from stepscope.agents.replies import REASONING
from stepscope.agents.summaries import truncate

_OPENAI = "https://api.openai.com/v1"
_MAX_REASON_BYTES = 500
_MIN_MASKED_KEY_LENGTH = 8


class ModelError(ss.StepscopeError):
    """The error of a model that gave no complete answer. `status` is the HTTP status, if the endpoint refused."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Endpoint:
    """A server that speaks OpenAI's chat-completions API, with the settings for reaching it."""

    base_url: str | None
    api_key_env: str | None
    timeout: float
    retries: int

    @property
    def url(self) -> str:
        url = (self.base_url or os.environ.get("OPENAI_BASE_URL") or _OPENAI).strip()
        try:
            parts = urlsplit(url)
            is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise ss.StepscopeError("A model's base URL must be like http://127.0.0.1:8080/v1.")
        if "@" in parts.netloc or parts.query:
            raise ss.StepscopeError("A model's base URL is recorded, so it must hold no password and no query.")
        return url.rstrip("/")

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

    def _client(self) -> Any:
        openai = import_extra("openai", "models")
        client = openai.AsyncOpenAI(
            base_url=self.url, api_key=self._key(), timeout=self.timeout, max_retries=self.retries
        )
        return openai, client, client.chat.completions

    async def complete(self, request: dict[str, Any], on_text: Callable[[str], None] | None) -> dict[str, Any]:
        """The assistant's message, with `finish_reason` and `usage`. With `on_text` it is streamed."""
        openai, client, completions = await asyncio.to_thread(self._client)  # the imports would freeze the window
        options = dict(request)
        given = {"model": options.pop("model"), "messages": options.pop("messages"), "extra_body": options}
        who = f"{request['model']} at {self.url}"
        response = _ResponseAccumulator()
        try:
            async with client:
                if on_text is None:
                    response.add(await completions.create(**given), "message")
                else:
                    async for chunk in await completions.create(
                        **given, stream=True, stream_options={"include_usage": True}
                    ):
                        on_text(self._mask_key(response.add(chunk, "delta")))
        except openai.APIStatusError as error:
            raise ModelError(f"{who} {self._refusal(error)}", error.status_code) from None
        except openai.APITimeoutError:
            raise ModelError(f"{who} was silent for {self.timeout:g} seconds.") from None
        except openai.APIError as error:
            what = "broke off its answer" if response.has_begun else "gave no answer"
            raise ModelError(f"{who} {what}: {self._mask_key(str(error.__cause__ or '') or str(error))}") from None
        except (ValueError, AttributeError, TypeError) as error:
            raise ModelError(f"{who} answered with something other than a chat completion: {error}") from None
        if not response.has_begun:
            raise ModelError(f"{who} answered with something other than a chat completion.")
        if on_text is not None and response.finish_reason is None:
            raise ModelError(f"{who} broke off its answer: the stream ended early.")
        return response.to_message(self._mask_key)

    def _refusal(self, error: Any) -> str:
        reason = error.body.get("message") if isinstance(error.body, dict) else None
        text = truncate(self._mask_key(str(reason or error.message)), _MAX_REASON_BYTES)
        message = f"refused with {error.status_code}: {text}"
        if error.status_code == 401 and self.base_url and not self.api_key_env:
            message += " No key was sent: name its environment variable in api_key_env."
        return message


class _ResponseAccumulator:
    """The sum of the chunks of a stream. An answer that is not streamed is one chunk."""

    def __init__(self) -> None:
        self.has_begun = False
        self.finish_reason: str | None = None
        self._text: list[str] = []
        self._calls: list[dict[str, Any]] = []
        self._latest: dict[int | None, dict[str, Any]] = {}
        self._extras: dict[str, list[Any]] = {}
        self._usage: dict[str, int] = {}

    def add(self, chunk: Any, field: str) -> str:
        """Returns the text that it adds."""
        if chunk.usage:
            self._usage = {name: getattr(chunk.usage, name) or 0 for name in ("prompt_tokens", "completion_tokens")}
        choice = next((each for each in chunk.choices or () if not each.index), None)
        if choice is None:
            return ""
        self.has_begun = True
        self.finish_reason = choice.finish_reason or self.finish_reason
        delta = getattr(choice, field, None)
        if delta is None:
            return ""
        for call in delta.tool_calls or ():
            self._add_tool_call(call)
        for name in REASONING:
            if (part := getattr(delta, name, None)) is not None:
                self._extras.setdefault(name, []).append(part)
        self._text.append(delta.content or delta.refusal or "")
        return self._text[-1]

    def _add_tool_call(self, call: Any) -> None:
        """A whole message has no indexes, and some endpoints' streams have none, or give every call the same."""
        index = getattr(call, "index", None)
        name = call.function and call.function.name
        tool_call = self._latest.get(index)
        if index is None:
            starts_a_call = call.id or name
        else:
            starts_a_call = name and call.id and tool_call is not None and tool_call["id"] not in ("", call.id)
        if tool_call is None or starts_a_call:
            tool_call = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            self._latest[index] = tool_call
            self._calls.append(tool_call)
        tool_call |= {
            key: value for key, value in (call.model_extra or {}).items() if key != "index" and value is not None
        }
        tool_call["id"] = call.id or tool_call["id"]
        if call.function is not None:
            tool_call["function"]["name"] = call.function.name or tool_call["function"]["name"]
            tool_call["function"]["arguments"] += call.function.arguments or ""

    def to_message(self, mask_key: Callable[[str], str]) -> dict[str, Any]:
        message: dict[str, Any] = {"role": "assistant", "content": mask_key("".join(self._text))}
        for call in self._calls:
            call["function"]["arguments"] = mask_key(call["function"]["arguments"])
        if self._calls:
            message["tool_calls"] = self._calls
        message |= {name: _joined(parts, mask_key) for name, parts in self._extras.items()}
        return message | {"finish_reason": self.finish_reason or "stop", "usage": self._usage}


def _joined(parts: list[Any], mask_key: Callable[[str], str]) -> Any:
    """The value that was streamed in these parts."""
    if all(isinstance(part, str) for part in parts):
        return mask_key("".join(parts))
    if all(isinstance(part, list) for part in parts):
        return [item for part in parts for item in part]
    if all(isinstance(part, dict) for part in parts):
        return {key: value for part in parts for key, value in part.items()}
    return parts[-1]
