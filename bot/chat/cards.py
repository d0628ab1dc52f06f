"""The approval card: its wording and its buttons."""

from deskhand.bot.call import Call
from deskhand.bot.chat.post import Button, File, Post
from deskhand.bot.journal.calls import Vote
from deskhand.bot.journal.outbox import Entry
from deskhand.bot.run import Run
from deskhand.bot.text import exact_json, one_line

_MOST_INLINE = 3000
_PREVIEW = 600


def entries(run: Run, call: Call, votes: list[Vote]) -> list[Entry]:
    """The card, after a file of its arguments if they are too long to stand on it."""
    assert run.reply_to
    waiting = call.state == "waiting"
    lines = [f"{'Approval needed' if waiting else 'Approval settled'}: {call.tool}"]
    lines += [f"Why: {call.purpose}"] if call.purpose else []
    lines.append(f"Asked by {run.asker_name}")
    posts = {}
    arguments = exact_json(call.arguments)
    if len(arguments) > _MOST_INLINE:
        file = File(f"{call.tool}-{call.id}.json", arguments)
        lines.append(
            f"This is only the start of {len(arguments):,} characters. All are in {file.name}."
        )
        arguments = f"{arguments[:_PREVIEW]}…"
        if waiting:
            posts[f"file:{call.id}"] = Post(file=file)
    buttons = (
        Button(f"approve:{call.id}", "Approve", "primary"),
        Button(f"deny:{call.id}", "Deny", "danger"),
    )
    posts[f"card:{call.id}"] = Post(
        text="\n".join(lines),
        code=arguments,
        footer=status(run, call, votes),
        buttons=buttons if waiting else (),
    )
    return [Entry(key, run.reply_to, run.id, post, call.id) for key, post in posts.items()]


def status(run: Run, call: Call, votes: list[Vote]) -> str:
    if call.state == "waiting":
        return f"{run.asker_name} or an admin can decide."
    # With ids, since anyone can take anyone's display name.
    sentences = [
        f"{'Approved' if vote.verdict == 'approve' else 'Denied'} by "
        f"{vote.person_name} ({vote.person})."
        for vote in votes
        if vote.verdict != "refused"
    ]
    if call.state == "failed":
        sentences.append(f"It failed: {one_line(call.result, 300)}")
    elif call.state in ("unknown", "expired", "withdrawn"):
        sentences.append(one_line(call.result, 300))
    return " ".join(sentences)


def parse_button(button_id: str) -> tuple[str, bool]:
    """The call that a button belongs to, and whether it approves."""
    verdict, _, call_id = button_id.partition(":")
    return call_id, verdict == "approve"
