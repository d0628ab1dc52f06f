"""Who a Slack user is."""

import asyncio
from dataclasses import replace
from typing import Any

from cachetools import TTLCache

from deskhand.bot.request import Person, Standing
from deskhand.integrations.slack.platform import SlackPlatform


class People:
    def __init__(self, platform: SlackPlatform) -> None:
        self._platform = platform
        # Tasks, so that a burst of messages from one person costs one lookup.
        self._known: TTLCache[str, asyncio.Task[Person]] = TTLCache(maxsize=10_000, ttl=300)

    async def get(self, user_id: str, in_shared_channel: bool = False) -> Person:
        lookup = self._known.get(user_id)
        if lookup is None or (lookup.done() and lookup.exception()):
            lookup = self._known[user_id] = asyncio.create_task(self._look_up(user_id))
        person = await asyncio.shield(lookup)
        return replace(person, standing="outsider") if in_shared_channel else person

    async def _look_up(self, user_id: str) -> Person:
        user = (await self._platform.client.users_info(user=user_id))["user"]
        name = user.get("profile", {}).get("display_name") or user.get("real_name") or user["name"]
        return Person(f"slack:{user_id}", name, self._standing(user))

    def _standing(self, user: dict[str, Any]) -> Standing:
        # On Enterprise Grid a member's home workspace can be another of the organisation's.
        teams = {user.get("team_id"), *user.get("enterprise_user", {}).get("teams", ())}
        if self._platform.team_id not in teams:
            return "outsider"
        if any(user.get(flag) for flag in ("is_bot", "is_stranger", "deleted")):
            return "outsider"
        return "guest" if user.get("is_restricted") or user.get("is_ultra_restricted") else "member"
