"""Bringing a store up to this release's format."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from deskhand.bot.errors import StoreError

FOLDER = Path(__file__).parent


def is_current(connection: Connection) -> bool:
    # Each file is named after its revision, so an up-to-date store never pays to import Alembic.
    revisions = sorted(file.name[:4] for file in FOLDER.glob("versions/[0-9]*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current is not None and current not in revisions:
        raise StoreError(
            f"The database has format {current}, from a newer Deskhand or another program; "
            "upgrade Deskhand, or point `database` elsewhere."
        )
    return current == revisions[-1]


def migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
