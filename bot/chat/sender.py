"""Emptying one platform's outbox: in order within a thread, threads side by side."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection

from deskhand.bot import approvals
from deskhand.bot.chat.courier import Courier
from deskhand.bot.chat.platform import Platform, UndeliverableError
from deskhand.bot.journal import outbox
from deskhand.bot.journal.outbox import Delivery, Entry
from deskhand.bot.journal.store import Store
from deskhand.bot.request import Address
from deskhand.bot.run import Run
from deskhand.bot.workers import Workers

log = logging.getLogger(__name__)

# A quick run ends within the first delay, and so costs one post for each reply and no edits.
_FIRST_DRAFT_SECONDS = 0.5
_DRAFT_SECONDS = 1.2
_MOST_DRAFTS_AT_ONCE = 16

Draft = Callable[[], list[Entry]]


class Sender:
    def __init__(self, platform: Platform, store: Store, resume: Callable[[Run], None]) -> None:
        self._platform = platform
        self._store = store
        self._resume = resume
        self._courier = Courier(platform, store)
        self._workers = Workers(self._serve, "post to")
        self._due: set[str] = set()
        self._drafts: dict[str, Draft] = {}
        self._naps: dict[str, asyncio.Event] = {}
        self._drafts_in_flight = 0

    async def recover(self) -> None:
        for address in await self._store.run(outbox.addresses_with_work, self._platform.name):
            self.flush(address)

    async def close(self, deadline: float) -> None:
        self._drafts.clear()
        await self._workers.close(deadline)

    def flush(self, address: str) -> None:
        """Send what has been committed for this address."""
        self._due.add(address)
        if nap := self._naps.get(address):
            nap.set()
        self._workers.wake(address)

    def draft(self, address: str, render: Draft) -> None:
        """Show live progress soon, if there is room. Only the latest draft is ever rendered."""
        if address not in self._drafts:
            self._workers.wake(address)
        self._drafts[address] = render

    def drop_draft(self, address: str) -> None:
        self._drafts.pop(address, None)

    async def _serve(self, address: str) -> None:
        place, pause = Address.parse(address), _FIRST_DRAFT_SECONDS
        while address in self._due or address in self._drafts:
            if address in self._due:
                self._due.remove(address)
                await self._send(place, [])
                continue
            await self._nap(address, pause)
            pause = _DRAFT_SECONDS
            if address not in self._due and address in self._drafts and self._has_room(place):
                self._drafts_in_flight += 1
                try:
                    await self._send(place, self._drafts.pop(address)())
                finally:
                    self._drafts_in_flight -= 1

    def _has_room(self, address: Address) -> bool:
        idle = self._drafts_in_flight < _MOST_DRAFTS_AT_ONCE
        return idle and self._courier.pacer.has_spare(address)

    async def _nap(self, address: str, seconds: float) -> None:
        nap = self._naps[address] = asyncio.Event()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await nap.wait()
        del self._naps[address]

    async def _send(self, address: Address, drafts: list[Entry]) -> None:
        try:
            # Queued with no wait since the drafts were rendered, so they cannot land on top of
            # the final text that their run commits later.
            for reply in await self._store.run(outbox.claim, str(address), drafts):
                problem = None
                try:
                    await self._courier.deliver(address, reply)
                except UndeliverableError as error:
                    log.error("A reply to %s cannot be delivered: %s", address, error)
                    problem = str(error)
                if run := await self._store.run(_close, reply, problem):
                    self._resume(run)
        except Exception:
            self._due.add(str(address))
            raise


def _close(connection: Connection, reply: Delivery, problem: str | None) -> Run | None:
    run = None
    if problem and reply.call_id:
        reason = f"its approval card could not be shown ({problem})."
        run = approvals.withdraw(connection, reply.call_id, reason)
    outbox.close(connection, reply, problem)
    return run
