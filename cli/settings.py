"""deskhand.toml."""

import io
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import load_dotenv
from pydantic import AfterValidator, Field, PositiveInt, StringConstraints, model_validator
from sqlalchemy import URL

from deskhand.bot.errors import ConfigError
from deskhand.bot.journal.store import Store
from deskhand.bot.options import Audience, Options, Section
from deskhand.bot.secrets import secrets_in
from deskhand.cli import config_file, mcp_file
from deskhand.cli.config_file import HttpUrl, url_of

_SQLITE = "sqlite:///"


def _token(value: str) -> str:
    if not value or not value.isascii() or not value.isprintable() or " " in value:
        raise ValueError("a token is one word of ASCII characters; copy it again")
    return value


def _database(value: str) -> str:
    if not value.startswith(_SQLITE) or value.removeprefix(_SQLITE) in ("", ":memory:"):
        raise ValueError(f'only a SQLite file is supported; write it like "{_SQLITE}deskhand.db"')
    return value


Token = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_token)]


class ModelSettings(Section):
    provider: Literal["openai-compatible"]
    model: str = Field(min_length=1)
    base_url: HttpUrl
    api_key: Token | None = None
    extra_body: dict[str, Any] = {}


class SlackSettings(Section):
    bot_token: Token
    app_token: Token
    api_url: HttpUrl = "https://slack.com/api/"
    pacing: bool = True


class DiscordSettings(Section):
    token: Token
    guilds: list[PositiveInt] = Field(min_length=1)
    api_url: HttpUrl = "https://discord.com/api/v10"
    gateway_url: Annotated[str, url_of("wss", "ws")] = "wss://gateway.discord.gg"


class McpSettings(Audience):
    config: Path


class PythonFile(Audience):
    path: Path

    @model_validator(mode="before")
    @classmethod
    def _from_a_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class ToolSettings(Audience):
    python: list[PythonFile] = []


class Settings(Options):
    database: Annotated[str, AfterValidator(_database)] = f"{_SQLITE}deskhand.db"
    models: dict[str, ModelSettings] = {}
    slack: SlackSettings | None = None
    discord: DiscordSettings | None = None
    mcp: McpSettings | None = None
    tools: ToolSettings = ToolSettings()


def _export(content: bytes) -> None:
    load_dotenv(stream=io.StringIO(content.decode("utf-8-sig")), interpolate=False)


class Config:
    """The settings, and the file that they came from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Windows editors start a file with a byte order mark.
        data = config_file.read(
            path,
            lambda content: tomllib.loads(content.decode("utf-8-sig")),
            if_missing="create it, or name another file with --config",
        )
        if (env := self.resolve(Path(".env"))).is_file():
            config_file.read(env, _export, if_missing="create it")
        self.settings = config_file.validated(Settings, data, path)
        mcp = self.settings.mcp
        self.mcp_servers = mcp_file.load(self.resolve(mcp.config)) if mcp else {}

    def resolve(self, path: Path) -> Path:
        return self.path.absolute().parent / os.path.expanduser(path)  # noqa: PTH111 - this one never raises

    @property
    def database_file(self) -> Path:
        return self.resolve(Path(self.settings.database.removeprefix(_SQLITE)))

    @property
    def database_url(self) -> URL:
        return URL.create("sqlite", database=str(self.database_file))

    def existing_store(self) -> Store:
        if not self.database_file.exists():
            raise ConfigError(f"{self.database_file} does not exist: nothing has been asked yet.")
        return Store(self.database_url)

    @property
    def default_model(self) -> ModelSettings:
        if "default" not in self.settings.models:
            raise ConfigError(
                f"{self.path}: models.default is missing; add a [models.default] table with "
                "provider, model and base_url."
            )
        return self.settings.models["default"]

    @property
    def secrets(self) -> set[str]:
        slack, discord = self.settings.slack, self.settings.discord
        found = secrets_in(os.environ).union(*(s.secrets for s in self.mcp_servers.values()))
        for model in self.settings.models.values():
            found |= secrets_in({"key": model.api_key or "", "url": model.base_url})
        found |= {slack.bot_token, slack.app_token} if slack else set()
        return found | ({discord.token} if discord else set())
