"""The real client packages, each behind the same few methods, which return all that the client gave as JSON."""

import functools
import ssl

import anthropic
import httpx2
import openai
import pytest
from google import genai

from tests.calls.http_rig import KEY

ADD_SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}


@functools.cache
def no_certificates():
    """Loading the usual ones would take most of each test's time."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _dumped(model):
    return model.model_dump(mode="json", exclude_none=True, exclude={"sdk_http_response"}, warnings=False)


class Client:
    """One API of one package. A subclass has `open`, `open_async`, `create` and `text_of`."""

    model = "gpt-4o"

    def __init__(self, server, retries=0):
        self.server = server
        self.retries = retries

    def ask(self, text="Add them.", *, stream=False, limit=None, **more):
        with self.open() as client:
            response = self.create(client, text, stream, **more)
            parts = []
            for part in response if stream else [response]:
                parts.append(_dumped(part))
                if len(parts) == limit:
                    break
            return parts

    async def ask_async(self, text="Add them.", *, stream=False, limit=None, **more):
        async with self.open_async() as client:
            response = await self.create(client, text, stream, **more)
            if not stream:
                return [_dumped(response)]
            parts = []
            async for part in response:
                parts.append(_dumped(part))
                if len(parts) == limit:
                    break
            return parts

    def step(self, is_async, **options):
        """A function for the Rig."""

        async def asking(ctx):
            return await self.ask_async(**options)

        return asking if is_async else lambda ctx: self.ask(**options)

    def text(self, parts):
        return "".join(self.text_of(part) or "" for part in parts)

    def _options(self, http_client):
        return {"api_key": KEY, "max_retries": self.retries, "http_client": http_client(verify=no_certificates())}


class Chat(Client):
    api = "openai-chat"

    def open(self):
        return openai.OpenAI(base_url=self.server.url, **self._options(httpx2.Client))

    def open_async(self):
        return openai.AsyncOpenAI(base_url=self.server.url, **self._options(httpx2.AsyncClient))

    def create(self, client, text, stream, **more):
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}]
        tools = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": ADD_SCHEMA}}]
        if stream:
            more = {"stream": True, "stream_options": {"include_usage": True}} | more
        return client.chat.completions.create(model=self.model, messages=messages, tools=tools, temperature=0.5, **more)

    def text_of(self, part):
        return "".join((each.get("message") or each["delta"]).get("content", "") for each in part["choices"])


class Azure(Chat):
    def _azure(self):
        return {"azure_endpoint": self.server.origin, "api_version": "2024-10-21"}

    def open(self):
        return openai.AzureOpenAI(**self._azure(), **self._options(httpx2.Client))

    def open_async(self):
        return openai.AsyncAzureOpenAI(**self._azure(), **self._options(httpx2.AsyncClient))


class Responses(Chat):
    api = "openai-responses"

    def create(self, client, text, stream, **more):
        more = {"tools": [{"type": "function", "name": "add", "description": "Adds.", "parameters": ADD_SCHEMA}]} | more
        return client.responses.create(
            model=self.model, instructions="Be brief.", input=text, temperature=0.5, stream=stream, **more
        )

    def text_of(self, part):
        if part.get("type") == "response.output_text.delta":
            return part["delta"]
        return "".join(item["content"][0]["text"] for item in part.get("output", []) if item["type"] == "message")


class Anthropic(Client):
    api = "anthropic-messages"
    model = "claude-x"

    def open(self):
        return anthropic.Anthropic(base_url=self.server.origin, **self._options(httpx2.Client))

    def open_async(self):
        return anthropic.AsyncAnthropic(base_url=self.server.origin, **self._options(httpx2.AsyncClient))

    def create(self, client, text, stream, **more):
        return client.messages.create(
            model=self.model,
            max_tokens=50,
            system="Be brief.",
            messages=[{"role": "user", "content": text}],
            tools=[{"name": "add", "description": "Adds.", "input_schema": ADD_SCHEMA}],
            stream=stream,
            extra_body={"temperature": 0.5} | more,
        )

    def text_of(self, part):
        return "".join(each.get("text", "") for each in part.get("content", [part.get("delta", {})]))


class Gemini(Client):
    """Its async client uses aiohttp."""

    api = "gemini"
    model = "gemini-x"

    def open(self):
        options = {"base_url": self.server.origin, "client_args": {"verify": no_certificates()}}
        options["async_client_args"] = {"verify": no_certificates(), "ssl": no_certificates()}
        options["retry_options"] = {"attempts": self.retries + 1, "initial_delay": 0.001, "jitter": 0.001}
        self._last = genai.Client(api_key=KEY, http_options=options)  # it closes itself when it is collected
        return self._last

    def open_async(self):
        return self.open().aio

    def create(self, client, text, stream):
        function = {"name": "add", "description": "Adds.", "parameters_json_schema": ADD_SCHEMA}
        config = {"system_instruction": "Be brief.", "temperature": 0.5}
        config["tools"] = [{"function_declarations": [function]}]
        generate = client.models.generate_content_stream if stream else client.models.generate_content
        return generate(model=self.model, contents=text, config=config)

    def text_of(self, part):
        parts = part["candidates"][0]["content"]["parts"]
        return "".join(each.get("text", "") for each in parts if not each.get("thought"))


CLIENTS = [Chat, Responses, Anthropic, Gemini]

each_way = pytest.mark.parametrize(
    ("kind", "is_async"),
    [
        (Chat, False),
        (Azure, True),
        (Responses, False),
        (Anthropic, False),
        (Anthropic, True),
        (Gemini, False),
        (Gemini, True),
    ],
)
"""Each API, and each HTTP library both sync and async."""
