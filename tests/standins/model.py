"""A scripted Chat Completions server that refuses what real providers refuse."""

import asyncio
import inspect
import itertools
import json
import re
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from standins.server import LoopbackServer, hang_up

_ROLES = ("system", "developer", "user", "assistant", "tool")
_QUIRKS = (None, "no_index", "same_index", "no_id", "new_id_each_fragment", "object_arguments")
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


@dataclass
class Use:
    """A tool call. Arguments given as a string are sent as they are."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    reasoning: str = ""
    chunk_size: int = 8
    delay: float = 0  # seconds before each chunk
    cut: str | None = None  # in place of the finish reason: "clean" ends, "drop" aborts
    pause: asyncio.Event | None = None  # awaited halfway through the text
    error: dict | str | None = None  # sent in place of the finish reason
    quirk: str | None = None

    def __post_init__(self):
        assert self.cut in (None, "clean", "drop"), self.cut
        assert self.quirk in _QUIRKS, self.quirk


@dataclass
class Fail:
    status: int
    message: str
    code: str | None = None
    headers: dict | None = None


@dataclass
class Raw:
    """The body of a 200 stream, one write for each item."""

    chunks: list


class _Invalid(Exception):
    pass


def _need(condition, problem):
    if not condition:
        raise _Invalid(problem)


def _objects(value, name):
    filled = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    _need(filled, f"'{name}' must be a non-empty array of objects.")
    return value


def _function(holder):
    function = holder.get("function")
    _need(holder.get("type") == "function" and isinstance(function, dict), "Not a function.")
    name = function.get("name")
    _need(isinstance(name, str) and _TOOL_NAME.fullmatch(name), f"Invalid tool name {name!r}.")
    return function


def _check_tools(body):
    if body.get("tools") is None:
        _need(body.get("tool_choice") is None, "'tool_choice' needs 'tools'.")
        return
    functions = [_function(tool) for tool in _objects(body["tools"], "tools")]
    _need(len(functions) <= 128, "'tools' may hold at most 128 tools.")
    _need(len({each["name"] for each in functions}) == len(functions), "Duplicate tool name.")
    for function in functions:
        schema = function.get("parameters", {"type": "object"})
        is_object = isinstance(schema, dict) and schema.get("type") == "object"
        _need(is_object, f"The parameters of {function['name']} must be of type object.")


def _call_ids(message):
    if message.get("tool_calls") is None:
        _need(message.get("content"), "An assistant message needs content or tool_calls.")
        return set()
    ids = set()
    for call in _objects(message["tool_calls"], "tool_calls"):
        id, arguments = call.get("id"), _function(call).get("arguments")
        _need(isinstance(id, str) and id, "Empty tool call id.")
        _need(id not in ids, f"Duplicate tool call id {id}.")
        _need(isinstance(arguments, str), f"The arguments of {id} must be a string.")
        try:
            # Python alone takes NaN and Infinity for JSON; int() refuses them.
            json.loads(arguments, parse_constant=int)
        except ValueError:
            raise _Invalid(f"The arguments of {id} are not valid JSON.") from None
        ids.add(id)
    return ids


def _check_messages(messages, needs_reasoning):
    unanswered = set()
    for message in _objects(messages, "messages"):
        role = message.get("role")
        _need(role in _ROLES, f"Unknown role {role!r}.")
        if role == "tool":
            id = message.get("tool_call_id")
            _need(id in list(unanswered), f"The tool message for {id!r} follows no such call.")
            unanswered.remove(id)
        elif unanswered:
            break
        if role == "assistant":
            unanswered = _call_ids(message)
            has_reasoning = isinstance(message.get("reasoning_content"), str)
            _need(has_reasoning or not needs_reasoning, "'reasoning_content' must be sent back.")
        else:
            _need(isinstance(message.get("content"), str | list), f"{role} needs content.")
    _need(not unanswered, f"Calls without a tool message: {sorted(unanswered)}.")


def _error(message, code=None, status=500):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"message": message, "type": kind, "param": None, "code": code}


def _failure(fail):
    body = {"error": _error(fail.message, fail.code, fail.status)}
    return web.json_response(body, status=fail.status, headers=fail.headers)


def _pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def _event(data):
    # A lone surrogate has no UTF-8 form, so it goes out as a JSON escape.
    return f"data: {_encode(data)}\n\n".encode(errors="backslashreplace")


class ModelStandIn(LoopbackServer):
    def __init__(self, respond=None, api_key="sk-test-key-0000", reasoning=False):
        super().__init__()
        self.respond, self.api_key, self.reasoning = respond, api_key, reasoning
        self.models = ["test-model"]
        self.requests, self.refusals = [], []
        self._script = deque()
        self._serial = itertools.count(1)
        self.app.router.add_post("/v1/chat/completions", self._complete)
        self.app.router.add_get("/v1/models", self._list_models)

    @property
    def base_url(self):
        return f"{self.origin}/v1"

    def script(self, *turns):
        self._script.extend(turns)

    def _refuse(self, *problem):
        fail = Fail(*problem)
        self.refusals.append(fail.message)
        return _failure(fail)

    def _refuse_key(self, request):
        if request.headers.get("Authorization") == f"Bearer {self.api_key}":
            return None
        return self._refuse(401, "Incorrect API key provided.", "invalid_api_key")

    async def _list_models(self, request):
        if (refusal := self._refuse_key(request)) is not None:
            return refusal
        models = [
            {"id": id, "object": "model", "created": 0, "owned_by": "test"} for id in self.models
        ]
        return web.json_response({"object": "list", "data": models})

    async def _complete(self, request):
        self.last_headers = request.headers
        if (refusal := self._refuse_key(request)) is not None:
            return refusal
        try:
            body = json.loads(await request.read())
            _need(isinstance(body, dict), "The body must be an object.")
            self.requests.append(body)
            _need(body.get("model"), "'model' is required.")
            _need(body.get("stream") is True, "The stand-in only streams.")
            _check_tools(body)
            _check_messages(body.get("messages"), self.reasoning and body.get("tools"))
            _need(self._script or self.respond, "The stand-in has no reply left.")
        except (_Invalid, ValueError) as problem:
            return self._refuse(400, str(problem))
        reply = self._script.popleft() if self._script else self.respond(body)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, Fail):
            return _failure(reply)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        if isinstance(reply, Raw):
            for chunk in reply.chunks:
                await response.write(chunk)
                # Lets the client read each chunk apart from the next.
                await asyncio.sleep(0.001)
            return response
        say = Say(reply) if isinstance(reply, str) else reply
        await self._stream(response, say, body, request.content_length or 0)
        if say.cut == "drop":
            # An abort can discard what the client has not read yet.
            await asyncio.sleep(0.05)
            return hang_up(request)
        return response

    async def _stream(self, response, say, body, request_bytes):
        head = {
            "id": f"chatcmpl-{next(self._serial)}",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": body["model"],
        }

        def chunk(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return _event(head | {"choices": [choice]})

        async def send(deltas, ending=b""):
            # Without a delay, one write keeps the cost of a request low.
            if say.delay:
                for delta in deltas:
                    await asyncio.sleep(say.delay)
                    await response.write(chunk(delta))
                deltas = ()
            await response.write(b"".join(map(chunk, deltas)) + ending)

        text = say.text
        deltas = [{"role": "assistant", "content": ""}]
        deltas += [{"reasoning_content": each} for each in _pieces(say.reasoning, say.chunk_size)]
        if say.pause:
            first, text = text[: len(text) // 2], text[len(text) // 2 :]
            await send(deltas + [{"content": each} for each in _pieces(first, say.chunk_size)])
            await say.pause.wait()
            deltas = []
        deltas += [{"content": each} for each in _pieces(text, say.chunk_size)]
        for index, call in enumerate(say.calls):
            deltas += [{"tool_calls": [each]} for each in self._fragments(say, index, call)]

        ending = b""
        if say.error:
            error = _error(say.error) if isinstance(say.error, str) else say.error
            ending = _event({"error": error})
        elif not say.cut:
            ending = chunk({}, say.finish or ("tool_calls" if say.calls else "stop"))
            if (body.get("stream_options") or {}).get("include_usage"):
                usage = {"prompt_tokens": request_bytes // 4, "completion_tokens": len(deltas)}
                usage["total_tokens"] = sum(usage.values())
                ending += _event(head | {"choices": [], "usage": usage})
            ending += b"data: [DONE]\n\n"
        await send(deltas, ending)

    def _fragments(self, say, index, call):
        arguments = call.arguments if isinstance(call.arguments, str) else _encode(call.arguments)
        first = {"type": "function", "function": {"name": call.name, "arguments": ""}}
        if say.quirk != "no_id":
            first["id"] = f"call_{next(self._serial)}" if call.id is None else call.id
        if say.quirk == "object_arguments":
            first["function"]["arguments"], arguments = json.loads(arguments), ""
        rest = [{"function": {"arguments": each}} for each in _pieces(arguments, say.chunk_size)]
        if say.quirk == "new_id_each_fragment":
            rest = [each | {"id": f"call_{next(self._serial)}"} for each in rest]
        if say.quirk == "no_index":
            return [first, *rest]
        position = {"index": 0 if say.quirk == "same_index" else index}
        return [position | each for each in (first, *rest)]
