"""Discord's commands, mentions and clicks, handed to the desk."""

import logging
import re
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager

import aiohttp
import discord
from discord import app_commands

from deskhand.bot.desk import Desk
from deskhand.bot.errors import ConfigError, StoreError
from deskhand.bot.request import Address, Person, Request, Standing
from deskhand.bot.text import one_line
from deskhand.integrations.discord import content

log = logging.getLogger(__name__)

_PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    create_public_threads=True,
    attach_files=True,
    read_message_history=True,
)
_THREAD_EXISTS = 160004
_NOT_STORED = "I could not store that, so nothing was done. Try again, or tell an admin."


class DiscordListener:
    def __init__(self, client: discord.Client, guilds: Collection[int], desk: Desk) -> None:
        self._client = client
        self._guilds = guilds
        self._desk = desk
        self._commands = app_commands.CommandTree(client)

        @app_commands.command(description="Ask Deskhand. It answers in a thread.")
        @app_commands.describe(question="What you want to know or have done")
        async def ask(interaction: discord.Interaction, question: str) -> None:
            await self._on_ask(interaction, question)

        self._commands.add_command(ask, guilds=[discord.Object(guild) for guild in guilds])
        client.event(self.on_message)
        client.event(self.on_interaction)

    async def listen(self, ready: Callable[[], None]) -> None:
        """Runs until cancelled. The library reconnects by itself."""

        @self._client.event
        async def on_ready() -> None:
            ready()

        await self.register_commands()
        try:
            await self._client.connect()
        except discord.ConnectionClosed as error:
            raise ConfigError(
                f"Discord closed the gateway with code {error.code}; check discord.token."
            ) from None

    async def register_commands(self) -> None:
        for guild in self._guilds:
            try:
                await self._commands.sync(guild=discord.Object(guild))
            except (discord.Forbidden, discord.NotFound):
                invite = discord.utils.oauth_url(
                    self._client.application_id or "", permissions=_PERMISSIONS
                )
                raise ConfigError(
                    f"discord.guilds: the bot is not in {guild}; check it, or invite it: {invite}"
                ) from None

    async def on_message(self, message: discord.Message) -> None:
        me = self._client.user
        if message.author.bot or message.is_system() or me is None or me not in message.mentions:
            return
        asker = self._person(message.author, message.guild)
        if asker.standing == "outsider":
            return
        text = re.sub(rf"<@!?{me.id}>", "", message.content).strip()
        # A message, unlike an interaction, cannot be answered privately.
        if refusal := self._desk.refusal(asker):
            await message.reply(content.literal(refusal))
            return
        address = await _thread_for(message.channel, message, text)
        try:
            await self._desk.submit(Request(f"discord:{message.id}", address, asker, text))
        except StoreError as error:
            log.error("A request was not accepted: %s", error)
            await message.reply(_NOT_STORED)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is not discord.InteractionType.component or not interaction.data:
            return
        await interaction.response.defer()
        async with _reporting_store_errors(interaction):
            person = self._person(interaction.user, interaction.guild)
            if refusal := await self._desk.click(person, str(interaction.data.get("custom_id"))):
                await interaction.followup.send(
                    content.literal(refusal), ephemeral=True, suppress_embeds=True
                )

    async def _on_ask(self, interaction: discord.Interaction, question: str) -> None:
        asker = self._person(interaction.user, interaction.guild)
        if refusal := self._desk.refusal(asker):
            await interaction.response.send_message(content.literal(refusal), ephemeral=True)
            return
        # Acknowledged before anything slow, with the question rather than a placeholder: a first
        # response can turn link previews off, and an edit of a placeholder cannot.
        echo = content.literal(f"{one_line(asker.name, 40)} asked: {one_line(question, 900)}")
        response = await interaction.response.send_message(echo, suppress_embeds=True)
        assert response.message_id is not None
        address = await _thread_for(
            interaction.channel, discord.Object(response.message_id), question
        )
        async with _reporting_store_errors(interaction):
            await self._desk.submit(Request(f"discord:{interaction.id}", address, asker, question))

    def _person(self, user: discord.User | discord.Member, guild: discord.Guild | None) -> Person:
        standing: Standing = "member"
        if guild is None or guild.id not in self._guilds:
            standing = "outsider"
        # Anyone can join a Community guild. One that has not loaded yet might be one.
        elif "COMMUNITY" in guild.features or guild.unavailable:
            standing = "guest"
        roles = user.roles if isinstance(user, discord.Member) else ()
        groups = frozenset(f"discord:{role.id}" for role in roles)
        return Person(f"discord:{user.id}", user.display_name, standing, groups)


@asynccontextmanager
async def _reporting_store_errors(interaction: discord.Interaction) -> AsyncIterator[None]:
    """Discord never delivers anything again, so the person has to."""
    try:
        yield
    except StoreError as error:
        log.error("An interaction was not accepted: %s", error)
        await interaction.followup.send(_NOT_STORED, ephemeral=True)


async def _thread_for(channel: object, start: discord.abc.Snowflake, question: str) -> Address:
    """The thread that the question is in, or a new one. Failing that, the channel itself."""
    if isinstance(channel, discord.Thread):
        return Address("discord", str(channel.parent_id), str(channel.id))
    assert isinstance(channel, discord.abc.Snowflake)
    thread_id = channel.id
    if isinstance(channel, discord.TextChannel):
        try:
            await channel.create_thread(name=one_line(question, 50) or "Deskhand", message=start)
            thread_id = start.id
        except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
            if isinstance(error, discord.HTTPException) and error.code == _THREAD_EXISTS:
                thread_id = start.id
            else:
                log.warning("Cannot open a thread in %s, so answering there: %s", channel.id, error)
    return Address("discord", str(channel.id), str(thread_id))
