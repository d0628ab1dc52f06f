from argparse import Namespace

from deskhand.bot.journal.sqlite_file import back_up
from deskhand.cli.settings import Config


async def run(arguments: Namespace) -> int:
    store = Config(arguments.config).existing_store()
    assert store.file
    back_up(store.file, arguments.file)
    print(f"Copied {store.file} to {arguments.file}.")
    return 0
