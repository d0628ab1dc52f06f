"""What only a SQLite file needs, and cannot be done inside a transaction."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from deskhand.bot.errors import StoreError


def empty_log(file: Path) -> bool:
    with closing(sqlite3.connect(file, timeout=5)) as connection:
        busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not busy


def back_up(file: Path, target: Path) -> None:
    """Copy one moment of a store that may be in use. The copy appears whole or not at all."""
    if target.exists():
        raise StoreError(f"{target} exists already; name a new file.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
            copy = Path(folder, "copy")
            copy.touch(mode=0o600)
            with closing(sqlite3.connect(file, timeout=30)) as source:
                source.execute("VACUUM INTO ?", [str(copy)])
            with copy.open("rb+") as written:
                os.fsync(written.fileno())
            copy.rename(target)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise StoreError(f"Cannot back up to {target}: {cause}.") from error
