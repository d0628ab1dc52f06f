"""Transactions on calls and the votes on them."""

import time
from dataclasses import fields
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam, select

from deskhand.bot.call import Call
from deskhand.bot.journal.tables import calls, runs, votes
from deskhand.bot.request import Person

Verdict = Literal["approve", "deny", "refused"]

_COLUMNS = [field.name for field in fields(Call)]
_SELECT = select(*(calls.c[name] for name in _COLUMNS))
_BY_ID = _SELECT.where(calls.c.id == bindparam("call"))
_OF_RUN = _SELECT.where(calls.c.run_id == bindparam("run")).order_by(
    calls.c.round, calls.c.position
)
_ADD = calls.insert()
_SET = calls.update().where(calls.c.id == bindparam("call"))
_VOTES = (
    select(votes.c.person, votes.c.person_name, votes.c.verdict)
    .where(votes.c.call_id == bindparam("call"))
    .order_by(votes.c.id)
)
_CHANGING = ("state", "result", "result_is_json", "expires_at", "started_at", "finished_at")
_waiting_on_a_card = (calls.c.state == "waiting", runs.c.id == calls.c.run_id)


class Vote(NamedTuple):
    person: str
    person_name: str
    verdict: Verdict


def add(connection: Connection, new: list[Call]) -> None:
    connection.execute(_ADD, [{name: getattr(call, name) for name in _COLUMNS} for call in new])


def get(connection: Connection, call_id: str) -> Call | None:
    row = connection.execute(_BY_ID, {"call": call_id}).first()
    return Call(*row) if row else None


def of_run(connection: Connection, run_id: int) -> list[Call]:
    return [Call(*row) for row in connection.execute(_OF_RUN, {"run": run_id})]


def save(connection: Connection, call: Call) -> None:
    """Store a call's new state. The caller holds its run's lock."""
    connection.execute(_SET, {"call": call.id} | {name: getattr(call, name) for name in _CHANGING})


def record_told(connection: Connection, told: list[Call]) -> None:
    if told:
        connection.execute(_SET, [{"call": call.id, "told": call.told} for call in told])


def overdue(connection: Connection, origins: list[str], now: float) -> list[str]:
    query = select(calls.c.id).where(*_waiting_on_a_card, runs.c.origin.in_(origins))
    return list(connection.scalars(query.where(calls.c.expires_at <= now)))


def next_expiry(connection: Connection, origins: list[str]) -> float | None:
    query = select(calls.c.expires_at).where(*_waiting_on_a_card, runs.c.origin.in_(origins))
    soonest: float | None = connection.scalar(query.order_by(calls.c.expires_at).limit(1))
    return soonest


def add_vote(connection: Connection, call_id: str, person: Person, verdict: Verdict) -> None:
    vote = Vote(person.id, person.name, verdict)._asdict()
    connection.execute(votes.insert(), {"call_id": call_id, "created_at": time.time(), **vote})


def votes_on(connection: Connection, call_id: str) -> list[Vote]:
    return [Vote(*row) for row in connection.execute(_VOTES, {"call": call_id})]
