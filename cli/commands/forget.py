from argparse import Namespace

from deskhand.bot.errors import ConfigError, DeskhandError
from deskhand.bot.forgetting import forget
from deskhand.bot.journal import erasure
from deskhand.bot.options import seconds_in
from deskhand.cli.settings import Config


async def run(arguments: Namespace) -> int:
    selection = _selection(arguments)
    settings = (config := Config(arguments.config)).settings
    platforms = [name for name in ("slack", "discord") if getattr(settings, name)]
    async with config.existing_store() as store:
        if not arguments.older_than and not await store.read(
            erasure.is_known, selection, arguments.person
        ):
            raise ConfigError(
                f"Nothing is stored for {arguments.person or arguments.thread}; "
                "write it as `deskhand runs` shows it."
            )
        erased = await forget(store, settings, platforms, selection, voter=arguments.person)
    print(f"Erased the content of {erased.count} run{'' if erased.count == 1 else 's'}.")
    if erased.unfinished:
        raise DeskhandError(
            f"Unfinished runs keep their content: {', '.join(map(str, erased.unfinished))}. "
            "Settle their cards or let them end, then run this again."
        )
    if not erased.scrubbed:
        raise DeskhandError(
            "The database's log is in use and still has old copies; run this again."
        )
    return 0


def _selection(arguments: Namespace) -> erasure.Selection:
    if arguments.person is not None:
        return erasure.of_person(arguments.person)
    if arguments.thread is not None:
        return erasure.of_thread(arguments.thread)
    try:
        return erasure.older_than(seconds_in(arguments.older_than))
    except ValueError as error:
        raise ConfigError(f"--older-than: {error}.") from None
