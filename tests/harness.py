"""Running Deskhand against the stand-ins, and talking to it the same way on both platforms."""

import asyncio
import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from deskhand.cli.commands.serve import serve
from deskhand.cli.settings import Config
from standins.server import until

FIXTURES = Path(__file__).parent / "fixtures"
DESKHAND = Path(sys.executable).with_name("deskhand")
# Nothing else, so that no real key in the developer's environment is ever used.
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str


class Installation:
    """A folder with a configuration, the fixture tools and, once it has run, a store."""

    def __init__(self, folder, model, chats=()):
        self.folder = folder
        self.config = folder / "deskhand.toml"
        self.model = model
        self.chats = chats
        self.process = self._task = None
        shutil.copy(FIXTURES / "team_tools.py", folder)
        self.configure()

    def configure(self, top="", tables=""):
        admins = json.dumps([chat.id_of("admin") for chat in self.chats])
        self.config.write_text(
            f"admins = {admins}\n{top}\n"
            '[models.default]\nprovider = "openai-compatible"\nmodel = "test-model"\n'
            f'base_url = "{self.model.base_url}"\napi_key = "{self.model.api_key}"\n'
            '[tools]\npython = ["team_tools.py"]\n'
            f"{''.join(chat.settings for chat in self.chats)}{tables}\n"
        )

    async def start(self):
        """Serve inside the test's own process, which is quick."""
        self._stop = asyncio.Event()
        self._task = asyncio.create_task(serve(Config(self.config), self._stop))
        await self._connected(self._task)

    async def spawn(self):
        """Serve as a real process, which can be killed."""
        with (self.folder / "serve.log").open("a") as log:
            self.process = await self._launch(["serve"], stdout=log, stderr=log)
        await self._connected(asyncio.ensure_future(self.process.wait()))

    async def kill(self):
        self.process.kill()
        await self.process.wait()
        await self._disconnected()

    async def stop(self):
        if self._task:
            self._stop.set()
            task, self._task = self._task, None
            await task
        if self.process and self.process.returncode is None:
            self.process.terminate()
            await self.process.wait()
        await self._disconnected()

    async def run(self, *arguments, env=None, stdin=""):
        pipe = asyncio.subprocess.PIPE
        process = await self._launch(arguments, env, stdin=pipe, stdout=pipe, stderr=pipe)
        stdout, stderr = await process.communicate(stdin.encode())
        return Finished(process.returncode, stdout.decode(), stderr.decode())

    @property
    def writes(self):
        """What the fixture tools have really done."""
        ledger = self.folder / "ledger.jsonl"
        return list(map(json.loads, ledger.read_text().splitlines())) if ledger.exists() else []

    @property
    def log(self):
        return (self.folder / "serve.log").read_text()

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.folder / "deskhand.db", timeout=10)) as store, store:
            return store.execute(statement, parameters).fetchall()

    async def idle(self, seconds=20):
        """Wait until every accepted request has gone as far as it can and all is posted."""
        busy = (
            "SELECT 1 FROM runs WHERE state IN ('ready', 'running') "
            "UNION ALL SELECT 1 FROM outbox WHERE pending LIMIT 1"
        )
        await until(lambda: not self.sql(busy), seconds)

    async def _launch(self, arguments, env=None, **streams):
        return await asyncio.create_subprocess_exec(
            DESKHAND, *arguments, cwd=self.folder, env=ENVIRONMENT | (env or {}), **streams
        )

    async def _connected(self, ended):
        connected = asyncio.gather(*(chat.service.connected() for chat in self.chats))
        await asyncio.wait([connected, ended], return_when=asyncio.FIRST_COMPLETED)
        if ended.done():
            connected.cancel()
            raise AssertionError(f"serve ended with {ended.result()}: {self.log}")
        await connected

    async def _disconnected(self):
        await until(lambda: not any(chat.service.sockets for chat in self.chats))


class Chat:
    """People are named by role: asker, admin and other."""

    def texts(self, thread):
        return [self.text(message) for message in self.replies(thread)]

    async def reply(self, thread, containing, seconds=20):
        def found():
            return next((m for m in self.replies(thread) if containing in self.text(m)), None)

        try:
            return await until(found, seconds)
        except AssertionError:
            raise AssertionError(f"No {containing!r} in {self.texts(thread)}") from None

    async def whisper(self, who, containing):
        await until(lambda: any(containing in text for text in self.whispers(who)))

    async def cards(self, thread, count=1):
        def live():
            cards = [message for message in self.replies(thread) if "Approve" in message.buttons]
            return len(cards) >= count and cards

        return await until(live)

    async def card(self, thread):
        return (await self.cards(thread))[0]


class SlackChat(Chat):
    name = "slack"

    def __init__(self, service, pacing=False):
        self.service = service
        self.people = {"asker": "UASKER", "admin": "UADMIN", "other": "UOTHER"}
        self.channel = "CGENERAL"
        self.settings = (
            f'[slack]\nbot_token = "{service.bot_token}"\napp_token = "{service.app_token}"\n'
            f'api_url = "{service.api_url}"\npacing = {json.dumps(pacing)}\n'
        )

    def id_of(self, who):
        return f"slack:{self.people[who]}"

    def add_person(self, who):
        self.people[who] = f"U{who.upper()}"
        self.service.add_user(self.people[who], who)

    async def ask(self, text, who="asker", thread=None, channel=None):
        channel = channel or self.channel
        ts = await self.service.mention(text, self.people[who], channel, thread_ts=thread)
        return thread or ts

    def replies(self, thread):
        return self.service.replies(thread)

    def text(self, message):
        return message.text

    async def click(self, message, label, who="asker", stale=None):
        assert await self.service.click(message, label, self.people[who], blocks=stale)

    def whispers(self, who):
        return [e.text for e in self.service.ephemerals if e.user == self.people[who]]

    def snapshot(self, message):
        return list(message.blocks)

    def fail(self, action, after_effect=False):
        method = {"post": "chat.postMessage", "edit": "chat.update"}[action]
        self.service.fail(method, "disconnect", after_effect=after_effect)

    def hold_post(self):
        return self.service.hold("chat.postMessage")


class DiscordChat(Chat):
    name = "discord"

    def __init__(self, service):
        self.service = service
        self.people = {"asker": service.asker, "admin": service.admin, "other": service.other}
        self.channel = service.channel_id
        self._interactions = []
        self.settings = (
            f'[discord]\ntoken = "{service.token}"\nguilds = [{service.guild_id}]\n'
            f'api_url = "{service.api_url}"\ngateway_url = "{service.gateway_url}"\n'
        )

    def id_of(self, who):
        return f"discord:{self.people[who]}"

    def add_person(self, who):
        self.people[who] = self.service.add_user(who)

    async def ask(self, text, who="asker", thread=None, channel=None):
        if thread:
            await self.service.mention(f"<@{self.service.bot_id}> {text}", self.people[who], thread)
            return thread
        interaction = await self.service.ask(text, self.people[who], channel)
        return await until(lambda: interaction.thread_id)

    def replies(self, thread):
        return self.service.messages(thread)

    def text(self, message):
        """As Discord shows it, less the reference on the last line."""
        parts = message.text.rpartition("\n-# ")[0].split("```")
        parts[::2] = [re.sub(r"\\(\W|_)", r"\1", part) for part in parts[::2]]
        return "```".join(parts)

    async def click(self, message, label, who="asker", stale=None):
        interaction = await self.service.click(message, label, self.people[who], components=stale)
        assert interaction.acknowledged
        self._interactions.append((who, interaction))

    def whispers(self, who):
        return [text for by, done in self._interactions if by == who for text in done.private]

    def snapshot(self, message):
        return list(message.components)

    def fail(self, action, after_effect=False):
        self.service.fail(
            {"post": "send", "edit": "edit"}[action], "disconnect", after_effect=after_effect
        )

    def hold_post(self):
        return self.service.hold("send")
