"""An approval's life, as transactions. Each locks the call's run first, so none can interleave."""

import time
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from deskhand.bot.call import Call, State
from deskhand.bot.chat import cards
from deskhand.bot.journal import calls, outbox, runs
from deskhand.bot.request import Person
from deskhand.bot.run import Run

LIFETIME_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Decision:
    run: Run | None = None
    """The run, if it has something new to act on."""
    refusal: str | None = None
    """Why the vote did not count, for the voter's eyes only."""


def suspend(connection: Connection, run: Run, waiting: tuple[Call, ...]) -> None:
    """Ask for the approvals that the run lacks, and let go of it."""
    runs.hold(connection, run)
    stored = {call.id: call for call in calls.of_run(connection, run.id)}
    for call in waiting:
        if stored[call.id].state == "pending":
            stored[call.id] = replace(call, expires_at=time.time() + LIFETIME_SECONDS)
            _save(connection, run, stored[call.id])
    # A click may have landed while the run was busy with another of its calls.
    decided = any(stored[call.id].state != "waiting" for call in waiting)
    runs.update(connection, run, state="ready" if decided else "suspended", attempts=0)


def vote(
    connection: Connection, call_id: str, person: Person, approve: bool, is_admin: bool
) -> Decision:
    if not (found := _lock(connection, call_id)):
        return Decision(refusal="I have no record of that action.")
    run, call = found
    if call.state != "waiting":
        status = cards.status(run, call, calls.votes_on(connection, call.id))
        return Decision(refusal=f"That is settled already. {status}")
    if call.expires_at is not None and call.expires_at <= time.time():
        return Decision(expire(connection, call_id), "That approval has expired.")
    if person.id != run.asker and not is_admin:
        calls.add_vote(connection, call.id, person, "refused")
        return Decision(refusal=f"Only {run.asker_name} or an admin can decide on this.")

    calls.add_vote(connection, call.id, person, "approve" if approve else "deny")
    if approve:
        _save(connection, run, replace(call, state="approved"))
    else:
        _end(connection, run, call, "denied", f"Not run: {person.name} denied it.")
    runs.wake(connection, run)
    return Decision(run)


def expire(connection: Connection, call_id: str) -> Run | None:
    return _close(connection, call_id, "expired", "Not run: nobody approved it in time.")


def withdraw(connection: Connection, call_id: str, reason: str) -> Run | None:
    return _close(connection, call_id, "withdrawn", f"Not run: {reason}")


def record_intent(connection: Connection, run: Run, call: Call) -> None:
    """Spend the approval. Whatever happens next, it cannot start the call a second time."""
    runs.hold(connection, run)
    stored = calls.get(connection, call.id)
    if stored is None or stored.state != "approved":
        raise runs.RunLostError(run.id)
    calls.save(connection, call)


def finish_call(connection: Connection, run: Run, call: Call) -> None:
    runs.hold(connection, run)
    if call.state == "done":
        calls.save(connection, call)
    else:
        _save(connection, run, call)


def abandon_calls(connection: Connection, run: Run) -> list[Call]:
    """Close whatever a failed run leaves open, and return all its calls."""
    runs.hold(connection, run)
    for call in calls.of_run(connection, run.id):
        if call.state == "running":
            _end(connection, run, call, "unknown", "Outcome unknown. It may or may not have run.")
        elif call.is_open:
            _end(connection, run, call, "withdrawn", "Not run: the request ended first.")
    return calls.of_run(connection, run.id)


def _lock(connection: Connection, call_id: str) -> tuple[Run, Call] | None:
    if not (call := calls.get(connection, call_id)):
        return None
    run = runs.lock(connection, call.run_id)
    # Read again: it may have changed while the lock was awaited.
    return run, calls.get(connection, call_id) or call


def _close(connection: Connection, call_id: str, state: State, result: str) -> Run | None:
    found = _lock(connection, call_id)
    if not found or found[1].state != "waiting":
        return None
    run, call = found
    _end(connection, run, call, state, result)
    runs.wake(connection, run)
    return run


def _end(connection: Connection, run: Run, call: Call, state: State, result: str) -> None:
    _save(connection, run, replace(call, state=state, result=result, finished_at=time.time()))


def _save(connection: Connection, run: Run, call: Call) -> None:
    """Store the call and, in the same transaction, the card that shows it."""
    calls.save(connection, call)
    if run.reply_to and call.expires_at is not None:
        outbox.put(connection, cards.entries(run, call, calls.votes_on(connection, call.id)))
