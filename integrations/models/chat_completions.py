"""Any server that speaks OpenAI's Chat Completions."""

import os
import re
from contextlib import aclosing, suppress
from typing import Any, Self
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic_core import to_json

from deskhand.bot.errors import ConfigError, ModelError, StreamCutError
from deskhand.bot.events import Emit
from deskhand.bot.model import Prompt
from deskhand.bot.transcript import Completion, Message, ToolRequest
from deskhand.integrations.models.chat_stream import ChatStream, is_json_object

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
# A local model can take minutes to read a long prompt before its first byte.
_TIMEOUT = httpx2.Timeout(300, connect=10)


class ChatCompletions:
    def __init__(
        self,
        model: str,
        base_url: str,
        api_key: str | None = None,
        extra_body: dict[str, Any] | None = None,
    ) -> None:
        self._model = model
        self._host = urlsplit(base_url).netloc.rpartition("@")[2]
        self._extra_body = extra_body or {}
        self._wants_reasoning_back = "deepseek" in self._host or model.startswith("deepseek")
        self.name = f"{model} at {self._host}"
        # Without a value the SDK would send OPENAI_API_KEY to whatever server this is.
        api_key = api_key or "none"
        self._client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=api_key,
            default_headers=None if self._host == "api.openai.com" else _own_headers(api_key),
            timeout=_TIMEOUT,
            http_client=openai.DefaultAioHttpClient(),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def check_key(self, setting: str) -> None:
        """Raise if the server refuses the key. One that is down now may be up for a request."""
        client = self._client.with_options(timeout=3, max_retries=0)
        with suppress(openai.APIError):
            try:
                await client.get("/models", cast_to=httpx2.Response)
            except openai.AuthenticationError:
                # Some keys may chat but not list models. An empty request costs nothing.
                try:
                    await client.chat.completions.create(model=self._model, messages=[])
                except openai.AuthenticationError:
                    raise ConfigError(
                        f"{setting}: {self._host} refused this key; set one that it issued."
                    ) from None

    async def complete(self, prompt: Prompt, emit: Emit) -> Completion:
        stream = ChatStream(emit)
        try:
            # Bytes in and out: the SDK's typed requests and chunks, and even its JSON encoder,
            # would cost more than all the rest of a turn. Its retries and errors still apply.
            response = await self._client.post(
                "/chat/completions",
                content=to_json(self._body(prompt)),
                cast_to=httpx2.Response,
                stream=True,
            )
            assert isinstance(response, httpx2.Response)
            async with aclosing(response):
                if response.headers.get("content-type", "").startswith("text/html"):
                    raise ModelError(f"{self._host} sent a web page; check the model's base_url.")
                async for data in response.aiter_bytes():
                    stream.feed(data)
        except openai.APIStatusError as error:
            raise ModelError(self._refusal(error)) from error
        except openai.APIError as error:
            raise ModelError(f"I cannot reach the model's server at {self._host}.") from error
        except httpx2.HTTPError as error:
            raise StreamCutError("The connection to the model broke during its reply.") from error
        return stream.completion()

    def _body(self, prompt: Prompt) -> dict[str, Any]:
        body: dict[str, Any] = {"stream_options": {"include_usage": True}, **self._extra_body}
        body |= {"model": self._model, "stream": True}
        body["messages"] = [
            {"role": "system", "content": prompt.system},
            *map(self._message, prompt.messages),
        ]
        if prompt.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                    },
                }
                for tool in prompt.tools
            ]
            if not prompt.may_call:
                body["tool_choice"] = "none"
        return body

    def _message(self, message: Message) -> dict[str, Any]:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.answers, "content": message.text}
        if message.role != "assistant":
            return {"role": "user", "content": message.text}
        raw = message.raw or {}
        wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
        if "reasoning_content" in raw or self._wants_reasoning_back:
            wire["reasoning_content"] = raw.get("reasoning_content", "")
        if message.requests:
            wire["tool_calls"] = calls = list(map(_call, message.requests))
            for call, extra in zip(calls, raw.get("extra_content", ()), strict=False):
                call.update({"extra_content": extra} if extra else {})
        return wire

    def _refusal(self, error: openai.APIStatusError) -> str:
        if error.status_code == 401:
            return f"{self._host} refused my API key; an admin should check api_key."
        detail = error.body.get("message") if isinstance(error.body, dict) else None
        return f"The model's server answered {error.status_code}: {detail or error.message}"


def _own_headers(api_key: str) -> dict[str, Any]:
    """Keeps back the headers that the SDK takes from the environment, meant for OpenAI alone."""
    custom = re.findall(r"^\s*([^:\n]+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""), re.M)
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    omitted = {name: openai.Omit() for name in names if name.lower() != "authorization"}
    return {**omitted, "Authorization": f"Bearer {api_key}"}


def _call(request: ToolRequest) -> dict[str, Any]:
    # Servers refuse a history that holds what their own model got wrong. The result quotes it.
    name = _NOT_IN_A_NAME.sub("_", request.name)[:64] or "unnamed"
    arguments = request.arguments if is_json_object(request.arguments) else "{}"
    return {
        "id": request.id,
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }
