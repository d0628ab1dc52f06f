"""Keeping every copy of a card, in the thread and in approvers' DMs, in step with its call."""

from sqlalchemy import Connection

from deskhand.bot.approvals import cards, rules
from deskhand.bot.approvals.cards import Card
from deskhand.bot.call import Call
from deskhand.bot.journal import calls, outbox
from deskhand.bot.journal.outbox import Entry
from deskhand.bot.options import Options
from deskhand.bot.run import Run
from deskhand.bot.text import digest


def card_of(
    connection: Connection, options: Options, run: Run, call: Call, replaced: bool = False
) -> Card:
    requirement = rules.requirement(options, run, call.tool)
    return Card(
        run, call, calls.votes_on(connection, call.id), requirement, options.timezone, replaced
    )


def post(connection: Connection, options: Options, run: Run, new: list[Call], address: str) -> None:
    """Put the cards of one round's waiting calls at an address, unless they are there."""
    place = _place(address)
    entries = []
    new = [call for call in new if not outbox.addresses(connection, run.id, _key(call, place))]
    for call in new:
        attachment, card = card_of(connection, options, run, call).posts()
        if attachment:
            entries.append(Entry(f"file:{_key(call, place)}", address, run.id, attachment, call.id))
        entries.append(Entry(_key(call, place), address, run.id, card, call.id))
    if len(unedited := [call for call in new if call.version == 0]) > 1:
        offer = cards.approve_all(unedited, place)
        entries.append(Entry(_all_key(unedited[0], place), address, run.id, offer))
    outbox.put(connection, entries)


def refresh(
    connection: Connection, options: Options, run: Run, call: Call, replaced: bool = False
) -> None:
    if not run.reply_to or call.expires_at is None:
        return
    _, card = card_of(connection, options, run, call, replaced).posts()
    entries = [
        Entry(_key(call, _place(address)), address, run.id, card, call.id)
        for address in outbox.addresses(connection, run.id, _key(call))
    ]
    offered_at = outbox.addresses(connection, run.id, _all_key(call))
    if offered_at and not _unedited_in_round(connection, call):
        entries += (Entry(_all_key(call, _place(a)), a, run.id, None) for a in offered_at)
    outbox.put(connection, entries)


def take_down(connection: Connection, run: Run, call: Call, address: str) -> None:
    outbox.put(connection, [Entry(_key(call, _place(address)), address, run.id, None)])


def say_unreached(connection: Connection, run: Run, call: Call) -> None:
    key = f"unreached:{run.id}:{call.round}"
    if call.state == "waiting":
        outbox.put(connection, [Entry(key, run.thread_id, run.id, cards.UNREACHED)])


def shown_with(connection: Connection, call: Call, place: str) -> list[Call]:
    """The calls that an Approve all button stands for: those whose cards are above it."""
    return [
        other
        for other in _unedited_in_round(connection, call)
        if outbox.addresses(connection, call.run_id, _key(other, place))
    ]


def _unedited_in_round(connection: Connection, call: Call) -> list[Call]:
    wanted = (call.round, "waiting", 0)
    return [
        c for c in calls.of_run(connection, call.run_id) if (c.round, c.state, c.version) == wanted
    ]


def _key(call: Call, place: str = "") -> str:
    return f"card:{call.id}:{call.version}:{place}"


def _all_key(call: Call, place: str = "") -> str:
    return f"all:{call.run_id}:{call.round}:{place}"


def _place(address: str) -> str:
    """Short enough for a button's id."""
    return digest(address, 12)
