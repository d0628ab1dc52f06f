"""One tool call, from the model's request to its result.

pending ─┬─▶ done, failed, timed_out, repeated                     a read, or a refused call
         └─▶ waiting ─┬─▶ denied, expired, withdrawn
                      └─▶ approved ─▶ running ─▶ done, failed, unknown
"""

import json
from dataclasses import dataclass
from typing import Any, Literal

State = Literal[
    "pending",
    "waiting",
    "approved",
    "running",
    "done",
    "failed",
    "timed_out",
    "repeated",
    "denied",
    "expired",
    "withdrawn",
    "unknown",
]
OPEN_STATES: tuple[State, ...] = ("pending", "waiting", "approved", "running")


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    run_id: int
    round: int
    position: int
    request_id: str
    """The id that the model gave this call."""
    tool: str
    arguments: dict[str, Any]
    """Defaults included: what a card shows is what runs."""
    purpose: str
    created_at: float
    state: State = "pending"
    result: str = ""
    """The tool's output when done, and otherwise what the model is told instead."""
    result_is_json: bool = False
    told: Literal["nothing", "waiting", "outcome"] = "nothing"
    """How much of this call the transcript holds."""
    expires_at: float | None = None
    """Set once the call has asked for approval."""
    started_at: float | None = None
    finished_at: float | None = None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def value(self) -> Any:
        """The result as the tool returned it."""
        return json.loads(self.result) if self.result_is_json else self.result
