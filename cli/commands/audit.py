from argparse import Namespace
from typing import get_args

from deskhand.bot.call import Call, State
from deskhand.bot.errors import ConfigError
from deskhand.bot.journal import history
from deskhand.bot.journal.calls import Vote
from deskhand.bot.journal.history import Filter
from deskhand.bot.options import matches
from deskhand.bot.run import Run
from deskhand.cli.records import Records, call_details
from deskhand.cli.settings import Config


async def run(arguments: Namespace) -> int:
    if arguments.outcome not in (None, *get_args(State)):
        raise ConfigError(f"--outcome is one of {', '.join(get_args(State))}.")
    records = Records(config := Config(arguments.config), arguments.json)
    wanted = records.filter_from(
        arguments, tool=arguments.tool, writes=arguments.writes, outcome=arguments.outcome
    )
    async with config.existing_store() as store:
        async for story in history.stories(store, wanted):
            run, origin = story.run, records.origin(story.run)
            heading = f"run {run.id}  {run.asker_name} ({run.asker}) in {run.channel}"
            if run.refusal:
                at = records.time(run.created_at)
                refused = {
                    "tool": None,
                    "outcome": "refused",
                    "result": run.refusal,
                    "created_at": at,
                }
                records.show(origin | refused, [f"{at}  {heading}  refused: {run.refusal}"])
            for call, votes in story.calls:
                if _is_wanted(run, call, votes, wanted):
                    record = origin | records.call(call, votes)
                    first = f"{record['created_at']}  {heading}  {call.tool}: {call.state}"
                    records.show(record, [first, *call_details(record)])
    return 0


def _is_wanted(run: Run, call: Call, votes: list[Vote], wanted: Filter) -> bool:
    outcomes = {call.state, *(v.verdict for v in votes if v.verdict in ("refused", "unknown"))}
    return (
        wanted.person in (None, run.asker, *(vote.person for vote in votes))
        and matches(call.tool, [wanted.tool or "*"])
        and (call.is_write or not wanted.writes)
        and wanted.outcome in (None, *outcomes)
        and (wanted.since is None or call.finished_at is None or call.finished_at >= wanted.since)
        and (wanted.until is None or call.created_at < wanted.until)
    )
