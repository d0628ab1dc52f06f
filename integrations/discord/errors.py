"""discord.py's errors in the core's terms."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import discord

from deskhand.bot.chat.platform import UncertainError, UndeliverableError


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        # The operator can mend a bad token without the reply being lost.
        passing = error.status in (401, 408, 429) or error.status >= 500
        kind = UncertainError if passing else UndeliverableError
        raise kind(f"Discord answered {error}") from error
    except (aiohttp.ClientError, OSError) as error:
        raise UncertainError(f"no answer from Discord ({type(error).__name__})") from error
