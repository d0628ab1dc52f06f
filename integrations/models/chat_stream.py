"""Assembling a Chat Completions stream into one message, whatever the server's quirks."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from deskhand.bot.errors import ModelError, StreamCutError
from deskhand.bot.events import Emit, TextDelta, TextDropped
from deskhand.bot.text import well_formed
from deskhand.bot.transcript import Completion, Message, ToolRequest

_FINISHED = {"stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"}
_OUT_OF_TOKENS = {"length", "max_tokens", "model_length"}


@dataclass
class _PartialCall:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Any = None


class ChatStream:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._unfinished_line: list[bytes] = []
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[_PartialCall] = []
        self._finish_reason: str | None = None
        self._usage: dict[str, Any] | None = None

    def feed(self, data: bytes) -> None:
        # Split as bytes: a text splitter also breaks at U+2028, which JSON may hold unescaped.
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished_line:
            lines[0] = b"".join([*self._unfinished_line, lines[0]])
            self._unfinished_line = []
        if rest:
            self._unfinished_line.append(rest)
        shown, had_calls = len(self._text), bool(self._calls)
        for line in lines:
            if line.startswith(b"data:") and (event := line[5:].strip()) not in (b"", b"[DONE]"):
                self._take(_parse(event))
        if not self._calls and len(self._text) > shown:
            self._emit(TextDelta("".join(self._text[shown:])))
        elif self._calls and not had_calls:
            self._emit(TextDropped())

    def completion(self) -> Completion:
        self.feed(b"\n")
        reason = self._finish_reason
        if reason == "content_filter":
            raise ModelError("The provider's content filter stopped the reply.")
        if reason not in _FINISHED | _OUT_OF_TOKENS:
            cause = f" ({reason})" if reason else ""
            raise StreamCutError(f"The model's reply broke off before its end{cause}.")
        requests = self._requests()
        raw: dict[str, Any] = {}
        if self._reasoning:
            raw["reasoning_content"] = well_formed("".join(self._reasoning))
        if any(call.extra_content for call in self._calls):
            raw["extra_content"] = [call.extra_content for call in self._calls]
        text = well_formed("".join(self._text))
        message = Message("assistant", text, requests, raw=raw or None, usage=self._tokens())
        return Completion(message, hit_output_limit=reason in _OUT_OF_TOKENS)

    def _take(self, chunk: dict[str, Any]) -> None:
        if error := chunk.get("error"):
            detail = error.get("message", error) if isinstance(error, dict) else error
            raise StreamCutError(f"The model's server reported an error: {detail}")
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            if text := delta.get("content") or delta.get("refusal"):
                self._text.append(text if isinstance(text, str) else _text_of(text))
            if reasoning := delta.get("reasoning_content"):
                self._reasoning.append(reasoning)
            for fragment in delta.get("tool_calls") or ():
                self._take_fragment(fragment)
            self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def _take_fragment(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        index, call_id, name = fragment.get("index"), fragment.get("id"), function.get("name")
        call = next((c for c in reversed(self._calls) if index in (None, c.index)), None)
        # Some servers send no index, or the same one for every call. A name then begins the next.
        renamed = name and call and call.name and (call_id != call.id if call_id else _whole(call))
        if call is None or renamed:
            self._calls.append(call := _PartialCall(index))
        call.id, call.name = call.id or call_id or "", call.name or name or ""
        if (arguments := function.get("arguments")) is not None:
            call.arguments.append(
                arguments if isinstance(arguments, str) else json.dumps(arguments)
            )
        call.extra_content = fragment.get("extra_content") or call.extra_content

    def _requests(self) -> tuple[ToolRequest, ...]:
        requests: dict[str, ToolRequest] = {}
        for call in self._calls:
            call_id = well_formed(call.id)
            if not call_id or call_id in requests:
                call_id = f"call_{secrets.token_hex(8)}"
            arguments = well_formed("".join(call.arguments))
            requests[call_id] = ToolRequest(call_id, well_formed(call.name), arguments)
        return tuple(requests.values())

    def _tokens(self) -> dict[str, int] | None:
        if not self._usage:
            return None
        return {
            "input": self._usage.get("prompt_tokens") or 0,
            "cached": (self._usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
            "output": self._usage.get("completion_tokens") or 0,
        }


def is_json_object(text: str) -> bool:
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except ValueError:
        return False


def _whole(call: _PartialCall) -> bool:
    arguments = "".join(call.arguments)
    return not arguments or is_json_object(arguments)


def _parse(event: bytes) -> dict[str, Any]:
    try:
        # Not a stricter parser: an escaped emoji may be split between two events.
        chunk = json.loads(event.decode())
    except ValueError:
        chunk = None
    if not isinstance(chunk, dict):
        raise StreamCutError("The model's server sent a broken event.")
    return chunk


def _text_of(parts: list[dict[str, Any]]) -> str:
    return "".join(part["text"] for part in parts if part.get("type") == "text")
