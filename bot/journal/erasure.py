"""Erasing what was said, while keeping who did what and when."""

import time
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, exists, null, or_, select

from deskhand.bot.journal.store import Store
from deskhand.bot.journal.tables import calls, messages, outbox, runs, threads, votes

ERASED = "[erased]"

# Small enough that a running bot never waits long for the database.
_BATCH = 200
_finished = runs.c.finished_at.is_not(None)

Selection = ColumnElement[bool]


@dataclass(frozen=True)
class Erased:
    count: int
    unfinished: list[int]
    """Runs that were left alone, because they still need their content."""
    scrubbed: bool
    """Whether the old bytes are gone from SQLite's log too."""


def of_thread(thread_id: str) -> Selection:
    return runs.c.thread_id == thread_id


def of_person(person: str) -> Selection:
    return runs.c.asker == person


def older_than(seconds: float) -> Selection:
    return runs.c.finished_at < time.time() - seconds


async def erase(store: Store, selection: Selection, voter: str | None = None) -> Erased:
    count = 0
    while erased := await store.run(_erase_batch, selection):
        count += erased
    unfinished = await store.run(_unfinished, selection)
    if voter:
        unfinished += await store.run(_erase_votes_of, voter)
    return Erased(count, sorted(set(unfinished)), scrubbed=await store.scrub())


def is_known(connection: Connection, selection: Selection, voter: str | None) -> bool:
    anything = or_(exists().where(selection), exists().where(votes.c.person == voter))
    return bool(connection.scalar(select(anything)))


def _unfinished(connection: Connection, selection: Selection) -> list[int]:
    return list(connection.scalars(select(runs.c.id).where(selection, ~_finished)))


def _erase_batch(connection: Connection, selection: Selection) -> int:
    query = select(runs.c.id, runs.c.thread_id).where(selection, _finished, ~runs.c.erased)
    if not (found := connection.execute(query.limit(_BATCH).with_for_update()).all()):
        return 0
    run_ids, thread_ids = [row.id for row in found], {row.thread_id for row in found}
    call_ids = select(calls.c.id).where(calls.c.run_id.in_(run_ids))
    blank = {"arguments": {}, "proposed": null(), "purpose": "", "caution": ""}
    for statement in (
        runs.update().where(runs.c.id.in_(run_ids)).values(text="", asker_name="", erased=True),
        calls.update()
        .where(calls.c.run_id.in_(run_ids))
        .values(**blank, result=ERASED, result_is_json=False),
        votes.update().where(votes.c.call_id.in_(call_ids)).values(detail=""),
        outbox.update().where(outbox.c.run_id.in_(run_ids)).values(post=null(), pending=False),
    ):
        connection.execute(statement)

    still_wanted = exists().where(
        runs.c.thread_id == messages.c.thread_id, ~runs.c.erased, runs.c.state != "refused"
    )
    connection.execute(messages.delete().where(messages.c.thread_id.in_(thread_ids), ~still_wanted))
    _blank_messages(
        connection, or_(messages.c.run_id.in_(run_ids), messages.c.call_id.in_(call_ids))
    )
    return len(found)


def _erase_votes_of(connection: Connection, person: str) -> list[int]:
    """A person's name and reasons on other people's cards. Returns the runs that are unfinished."""
    theirs = votes.c.person == person
    voted_on = select(votes.c.call_id).where(theirs)
    ended_by_them = voted_on.where(votes.c.verdict.in_(["deny", "go_on"]))
    involved = select(calls.c.run_id).where(calls.c.id.in_(voted_on))
    over = select(runs.c.id).where(_finished)
    quoting = select(calls.c.id).where(calls.c.id.in_(ended_by_them), calls.c.run_id.in_(over))
    _blank_messages(connection, messages.c.call_id.in_(quoting))
    for statement in (
        calls.update().where(calls.c.id.in_(quoting)).values(result=ERASED),
        outbox.update()
        .where(outbox.c.run_id.in_(involved), outbox.c.run_id.in_(over), ~outbox.c.pending)
        .values(post=null()),
        votes.update().where(theirs).values(person_name="", detail=""),
    ):
        connection.execute(statement)
    return _unfinished(connection, runs.c.id.in_(involved))


def _blank_messages(connection: Connection, which: Selection) -> None:
    """Blanked rather than deleted, so that each call in what remains keeps its result."""
    rows = connection.execute(
        select(messages.c.id, messages.c.thread_id, messages.c.requests).where(which)
    ).all()
    connection.execute(messages.update().where(which).values(text=ERASED))
    for row in rows:
        if row.requests:
            requests = [[request_id, name, "{}"] for request_id, name, _ in row.requests]
            connection.execute(
                messages.update().where(messages.c.id == row.id), {"requests": requests}
            )
    # Reasoning may quote anything before it, and is bound to the history that has just changed.
    thread_ids = {row.thread_id for row in rows}
    reasoned = (messages.c.thread_id.in_(thread_ids), messages.c.raw.is_not(None))
    connection.execute(messages.update().where(*reasoned).values(raw=null()))
    connection.execute(
        threads.update().where(threads.c.id.in_(thread_ids)).values(prompt_digest="")
    )
