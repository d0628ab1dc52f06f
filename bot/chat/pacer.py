"""Staying inside a platform's rate limits."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence

from deskhand.bot.chat.platform import Action, Rate
from deskhand.bot.request import Address

_Bucket = tuple[Action, Rate, str]


class Pacer:
    def __init__(self, rates: Mapping[Action, Sequence[Rate]]) -> None:
        self._rates = rates
        # When each bucket will be full again. A full bucket needs no entry.
        self._full_at: dict[_Bucket, float] = {}
        self._refused_until = 0.0
        self._prune_at = 0.0

    async def take(self, action: Action, address: Address) -> None:
        """Wait for a turn to make one call."""
        for bucket in self._buckets(action, address):
            rate, now = bucket[1], time.monotonic()
            self._full_at[bucket] = max(self._full_at.get(bucket, now), now) + 1 / rate.per_second
            if (wait := self._full_at[bucket] - now - rate.burst / rate.per_second) > 0:
                await asyncio.sleep(wait)
        if (now := time.monotonic()) > self._prune_at:
            self._full_at = {bucket: at for bucket, at in self._full_at.items() if at > now}
            self._prune_at = now + 60

    async def back_off(self, seconds: float) -> None:
        """Wait as the platform has asked, with live progress stopped meanwhile."""
        self._refused_until = max(self._refused_until, time.monotonic() + seconds)
        await asyncio.sleep(seconds)

    def has_spare(self, address: Address) -> bool:
        """Whether there is room for live progress, keeping half for answers and cards."""
        now = time.monotonic()
        return now >= self._refused_until and all(
            (self._full_at.get(bucket, now) - now) * bucket[1].per_second <= bucket[1].burst / 2
            for action in self._rates
            for bucket in self._buckets(action, address)
        )

    def _buckets(self, action: Action, address: Address) -> Iterator[_Bucket]:
        scopes = {"platform": "", "channel": address.channel, "thread": str(address)}
        for rate in self._rates.get(action, ()):
            yield action, rate, scopes[rate.shared_by]
