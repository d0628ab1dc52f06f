"""The settings that the core itself reads."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt


def _platform_id(value: str) -> str:
    platform, _, identifier = value.partition(":")
    if platform == "slack" and identifier.isalnum() and identifier.isupper():
        return value
    if platform == "discord" and identifier.isdecimal():
        return value
    raise ValueError(f'{value!r} is not an id; write it like "slack:U01ABC" or "discord:1234"')


def _time_zone(value: str) -> str:
    try:
        ZoneInfo(value)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'{value!r} is not a time zone; use one like "Europe/Berlin"') from None
    return value


PlatformId = Annotated[str, AfterValidator(_platform_id)]


class Section(BaseModel):
    """A table of settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Limits(Section):
    rounds: PositiveInt = 10
    tool_seconds: float = Field(default=60, gt=0, allow_inf_nan=False)
    requests_per_minute: PositiveInt = 20


class Options(Section):
    instructions: str = ""
    timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"
    steps: Literal["live", "each", "off"] = "live"
    admins: list[PlatformId] = []
    users: list[PlatformId] = []
    limits: Limits = Limits()
