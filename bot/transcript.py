"""A thread's memory, in a form that belongs to no provider."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple


class ToolRequest(NamedTuple):
    """A call as the model wrote it. Nothing in it has been checked."""

    id: str
    name: str
    arguments: str


class Message(NamedTuple):
    role: Literal["user", "note", "assistant", "tool"]
    """A note is Deskhand speaking to the model; providers send it as a user's message."""
    text: str
    requests: tuple[ToolRequest, ...] = ()
    answers: str | None = None
    """The id of the request that a tool message answers."""
    is_error: bool = False
    raw: dict[str, Any] | None = None
    """The provider's reasoning state. It is only replayed within the epoch that produced it."""
    usage: dict[str, int] | None = None
    call_id: str | None = None
    """The call whose result it holds, which may be another run's."""


@dataclass(frozen=True, slots=True)
class Completion:
    message: Message
    hit_output_limit: bool = False
