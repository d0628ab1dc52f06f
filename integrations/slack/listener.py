"""Slack's events and clicks, handed to the desk."""

import asyncio
import logging
import re
from collections.abc import Callable
from typing import Any

from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from deskhand.bot.chat.platform import RateLimitedError, UncertainError, UndeliverableError
from deskhand.bot.desk import Desk
from deskhand.bot.request import Address, Request
from deskhand.integrations.slack import blocks
from deskhand.integrations.slack.people import People
from deskhand.integrations.slack.platform import SlackPlatform, explained_at_start

log = logging.getLogger(__name__)

# The subtypes in which a person wrote something new. The rest are edits, joins and the like.
_WRITTEN = (None, "file_share", "thread_broadcast", "me_message")


class SlackListener:
    def __init__(self, platform: SlackPlatform, app_token: str, desk: Desk) -> None:
        self._platform = platform
        self._app_token = app_token
        self._desk = desk
        self._people = People(platform)

        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(
                enterprise_id=None, team_id=platform.team_id, bot_user_id=platform.user_id
            )

        # Bolt warns of SLACK_BOT_TOKEN in the environment, where Deskhand's users keep it.
        (bolt_log := logging.getLogger("slack_bolt")).setLevel(logging.ERROR)
        self._app = AsyncApp(
            name="deskhand",
            # Given a token, Bolt checks it on the first event, and acknowledges that event unheard
            # if the check fails.
            client=AsyncWebClient(),
            authorize=authorize,
            # The acknowledgement then waits for the listener's commit, and is withheld if it fails.
            process_before_response=True,
            logger=bolt_log,
        )
        self._app.event("app_mention")(self._on_message)
        self._app.event("message")(self._on_message)
        self._app.action(re.compile(""))(self._on_click)
        # Slack keeps resending an event that no listener takes.
        self._app.event(re.compile(""))(self._ignore)

    async def listen(self, ready: Callable[[], None]) -> None:
        """Runs until cancelled. The SDK reconnects by itself."""
        fix = "create an app-level token (xapp-…) with connections:write under Basic Information"
        with explained_at_start("slack.app_token", fix):
            opened = await self._platform.client.apps_connections_open(app_token=self._app_token)
        handler = AsyncSocketModeHandler(
            self._app, self._app_token, web_client=self._platform.client, ping_interval=5
        )
        handler.client.wss_uri = opened["url"]
        try:
            await handler.connect_async()  # type: ignore[no-untyped-call]
            ready()
            await asyncio.Future()
        finally:
            await handler.close_async()  # type: ignore[no-untyped-call]

    async def _on_message(self, event: dict[str, Any], body: dict[str, Any]) -> None:
        # A mention in a channel also arrives as a plain message, and a DM only as one.
        if event["type"] == "message" and event.get("channel_type") != "im":
            return
        if event.get("bot_id") or not event.get("user") or event.get("subtype") not in _WRITTEN:
            return
        asker = await self._people.get(event["user"], bool(body.get("is_ext_shared_channel")))
        channel, thread = event["channel"], event.get("thread_ts")
        request = Request(
            # Not the event id, which is new when the message is edited.
            key=f"slack:{channel}:{event['ts']}",
            address=Address("slack", channel, thread or event["ts"]),
            asker=asker,
            text=blocks.read(event.get("text", ""), self._platform.user_id),
        )
        if refusal := await self._desk.submit(request):
            await self._whisper(Address("slack", channel, thread or ""), event["user"], refusal)

    async def _on_click(self, ack: AsyncAck, action: dict[str, Any], body: dict[str, Any]) -> None:
        await ack()
        user_id = body["user"]["id"]
        if refusal := await self._desk.click(await self._people.get(user_id), action["action_id"]):
            thread = body.get("message", {}).get("thread_ts", "")
            await self._whisper(Address("slack", body["channel"]["id"], thread), user_id, refusal)

    async def _ignore(self) -> None:
        pass

    async def _whisper(self, address: Address, user_id: str, text: str) -> None:
        try:
            await self._platform.whisper(address, user_id, text)
        except (RateLimitedError, UncertainError, UndeliverableError) as error:
            log.warning("Could not tell %s of a refusal: %r", user_id, error)
