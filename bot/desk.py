"""Where adapters hand in requests and clicks, and from where runs are set going."""

import asyncio
import time
from collections.abc import Sequence
from typing import Self

from sqlalchemy import Connection

from deskhand.bot import access, approvals
from deskhand.bot.agent import Agent, tidied
from deskhand.bot.chat import cards
from deskhand.bot.chat.platform import Platform
from deskhand.bot.chat.post import Post
from deskhand.bot.chat.sender import Sender
from deskhand.bot.chat.thread_view import ThreadView
from deskhand.bot.events import Suspended
from deskhand.bot.journal import calls, outbox, runs
from deskhand.bot.request import Address, Person, Request
from deskhand.bot.run import Progress, Run
from deskhand.bot.workers import Workers

GRACE_SECONDS = 8


class Desk:
    """Entering it takes up whatever the journal says was left unfinished."""

    def __init__(self, agent: Agent, platforms: Sequence[Platform]) -> None:
        self._agent = agent
        self._store = agent.store
        self._senders = {p.name: Sender(p, agent.store, self._resume) for p in platforms}
        self._threads = Workers(self._advance, "work on")
        self._clock = Workers(self._expire_overdue, "expire")
        self._alarm: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        for sender in self._senders.values():
            await sender.recover()
        for thread_id in await self._store.run(runs.threads_with_work, list(self._senders)):
            self._threads.wake(thread_id)
        self._clock.wake("approvals")
        return self

    async def __aexit__(self, *_: object) -> None:
        deadline = asyncio.get_running_loop().time() + GRACE_SECONDS
        await self._clock.close(0)
        if self._alarm:
            self._alarm.cancel()
        await self._threads.close(deadline)
        for sender in self._senders.values():
            await sender.close(deadline + 1)

    def refusal(self, person: Person) -> str | None:
        return access.refusal(person, self._agent.options)

    async def submit(self, request: Request) -> str | None:
        """Commit a request. Returns a refusal to show its sender privately, if there is one."""
        if refusal := self.refusal(request.asker):
            return refusal
        limit = self._agent.options.limits.requests_per_minute
        if await self._store.run(_accept, self._agent.cleaned(request), limit):
            self._threads.wake(str(request.address))
        else:
            self._flush(str(request.address))
        return None

    async def click(self, person: Person, button_id: str) -> str | None:
        """Commit a click. Returns a refusal to show the clicker privately, if there is one."""
        if refusal := self.refusal(person):
            return refusal
        call_id, approve = cards.parse_button(button_id)
        is_admin = access.is_admin(person, self._agent.options)
        decision = await self._store.run(approvals.vote, call_id, tidied(person), approve, is_admin)
        if decision.run:
            self._resume(decision.run)
        return decision.refusal

    def _resume(self, run: Run) -> None:
        self._flush(run.thread_id)
        self._threads.wake(run.thread_id)

    def _flush(self, address: str) -> None:
        self._sender_for(address).flush(address)

    def _sender_for(self, address: str) -> Sender:
        return self._senders[Address.parse(address).platform]

    async def _advance(self, thread_id: str) -> None:
        def view_of(progress: Progress) -> ThreadView:
            return ThreadView(progress, self._sender_for(thread_id), self._agent.options.steps)

        # Requests accepted while shutting down are left in the journal for the next start.
        while not self._threads.closed and (
            outcome := await self._agent.runner.advance_next(thread_id, view_of)
        ):
            self._flush(thread_id)
            if isinstance(outcome, Suspended):
                self._clock.wake("approvals")

    async def _expire_overdue(self, key: str) -> None:
        origins = list(self._senders)
        for call_id in await self._store.run(calls.overdue, origins, time.time()):
            if run := await self._store.run(approvals.expire, call_id):
                self._resume(run)
        due = await self._store.run(calls.next_expiry, origins)
        if self._alarm:
            self._alarm.cancel()
        if due is not None:
            # At most an hour, since this timer does not follow changes of the wall clock.
            delay = min(due - time.time(), 3600)
            self._alarm = asyncio.get_running_loop().call_later(delay, self._clock.wake, key)


def _accept(connection: Connection, request: Request, per_minute: int) -> bool:
    """Whether there is a run to advance. A repeated delivery adds nothing."""
    if runs.exists(connection, request.key):
        return True
    address = str(request.address)
    if runs.count_since(connection, request.asker.id, time.time() - 60) < per_minute:
        runs.add(connection, request, address)
        return True
    run_id = runs.add(connection, request, address, state="refused")
    text = f"You have reached the limit of {per_minute} requests a minute. Ask again in a minute."
    outbox.put(connection, [outbox.Entry(f"answer:{run_id}:0", address, run_id, Post(text=text))])
    return False
