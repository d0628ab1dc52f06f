"""What the core needs from a model provider."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from deskhand.bot.definition import Tool
from deskhand.bot.events import Emit
from deskhand.bot.transcript import Completion, Message


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    tools: tuple[Tool, ...]
    messages: Sequence[Message]
    may_call: bool = True
    """When false the tools stay declared, which keeps the provider's cache warm."""


class Model(Protocol):
    @property
    def name(self) -> str:
        """Names the model and where it runs. A change starts a new prompt epoch."""

    async def complete(self, prompt: Prompt, emit: Emit) -> Completion:
        """Stream one reply, emitting `TextDelta`, then `TextDropped` once tool calls begin.

        Raises `StreamCutError` if the reply ends early, and `ModelError` for any other failure.
        """
