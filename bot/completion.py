"""Getting one whole reply from a model whose stream can break or hit its output limit."""

import asyncio
from dataclasses import dataclass, replace

from deskhand.bot import briefing
from deskhand.bot.errors import ModelError, StreamCutError
from deskhand.bot.events import Emit, TextDelta, TextDropped
from deskhand.bot.model import Model, Prompt
from deskhand.bot.transcript import Completion, Message, ToolRequest

_RETRY_DELAYS = (0.0, 0.5)
_MOST_PARTS = 6


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    requests: tuple[ToolRequest, ...]
    messages: list[Message]
    """What the exchange adds to the transcript."""
    notice: str | None = None


async def complete_whole(model: Model, prompt: Prompt, emit: Emit) -> Reply:
    text = ""
    added: list[Message] = []
    for part in range(_MOST_PARTS):
        so_far = replace(prompt, messages=[*prompt.messages, *added]) if added else prompt
        completion = await _complete_unbroken(model, so_far, emit, text)
        message = completion.message
        cut_call = completion.hit_output_limit and bool(message.requests)
        # Arguments cut by the limit can still parse, so no call of such a reply is trusted.
        if completion.hit_output_limit or not prompt.may_call:
            message = message._replace(requests=())
        if message.text or message.requests:
            added.append(message)
        text = "" if cut_call else text + message.text
        if not completion.hit_output_limit:
            if prompt.may_call and not (text.strip() or message.requests):
                raise ModelError("The model sent an empty reply.")
            return Reply(text, message.requests, added)
        if part + 1 < _MOST_PARTS:
            added.append(briefing.CALL_TOO_LONG if cut_call else briefing.CONTINUE)
    return Reply(text, (), added, f"I stopped after hitting the output limit {_MOST_PARTS} times.")


async def _complete_unbroken(model: Model, prompt: Prompt, emit: Emit, kept: str) -> Completion:
    for delay in _RETRY_DELAYS:
        try:
            return await model.complete(prompt, emit)
        except StreamCutError:
            emit(TextDropped())
            if kept:
                emit(TextDelta(kept))
            await asyncio.sleep(delay)
    return await model.complete(prompt, emit)
