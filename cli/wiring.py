"""From settings to running parts. An SDK is imported only if the settings need it."""

import hashlib
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from sqlalchemy import URL

from deskhand.bot import Agent, Tool
from deskhand.bot.errors import ConfigError
from deskhand.bot.model import Model
from deskhand.cli import logs, mcp_file, python_tools
from deskhand.cli.settings import Config, ModelSettings
from deskhand.tools import ALWAYS_ON

if TYPE_CHECKING:
    from deskhand.integrations.mcp.server import McpServer
    from deskhand.integrations.models.chat_completions import ChatCompletions


def model_from(settings: ModelSettings) -> "ChatCompletions":
    from deskhand.integrations.models.chat_completions import ChatCompletions

    return ChatCompletions(settings.model, settings.base_url, settings.api_key, settings.extra_body)


class Wiring:
    """Reads every file that the settings name, so that a mistake shows before anything starts."""

    def __init__(self, config: Config) -> None:
        self.config = config
        mcp = config.settings.mcp
        mcp_path = config.resolve(mcp.config) if mcp else None
        entries = mcp_file.load(mcp_path) if mcp_path else {}
        self.secrets = config.secrets.union(*(entry.secrets for entry in entries.values()))
        logs.hide(self.secrets)
        self.tools: list[Tool] = [*ALWAYS_ON]
        for path in dict.fromkeys(map(config.resolve, config.settings.tools.python)):
            self.tools += python_tools.load(path)
        self.servers = [self._server(name, entry) for name, entry in entries.items()]

    def _server(self, name: str, entry: mcp_file.ServerEntry) -> "McpServer":
        from deskhand.integrations.mcp.server import McpServer
        from deskhand.integrations.mcp.transport import Http, Stdio

        if entry.url:
            return McpServer(name, Http(entry.url, entry.headers))
        assert entry.command
        folder = self.config.resolve(entry.cwd)
        return McpServer(name, Stdio(entry.command, entry.args, entry.env, folder))

    @asynccontextmanager
    async def mcp_servers(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for server in self.servers:
                await stack.enter_async_context(server)
            yield

    @asynccontextmanager
    async def agent(self, model: Model) -> AsyncIterator[Agent]:
        agent = Agent(
            model,
            self.tools,
            sources=self.servers,
            database=URL.create("sqlite", database=str(self.config.database_file)),
            options=self.config.settings,
            secrets=self.secrets,
        )
        async with agent, self.mcp_servers():
            yield agent

    @contextmanager
    def alone(self, activity: str) -> Iterator[None]:
        """Refuse to do this beside another process that does it on the same database."""
        database = self.config.database_file.resolve()
        folder = database.with_name(f"{database.name}-locks")
        lock = FileLock(folder / hashlib.sha256(ascii(activity).encode()).hexdigest()[:16])
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise ConfigError(
                f"Another `deskhand {activity}` is running on {database}; let it end first."
            ) from None
        except OSError as error:
            raise ConfigError(
                f"database: cannot write in {database.parent} ({error.strerror}); "
                "create that folder, or choose another."
            ) from None
        try:
            yield
        finally:
            lock.release()
