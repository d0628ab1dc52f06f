"""Alembic's entry point. It runs inside the store's own transaction."""

from alembic import context

from deskhand.bot.journal.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
