"""Who may use the bot."""

from deskhand.bot.options import Options
from deskhand.bot.request import Person


def is_admin(person: Person, options: Options) -> bool:
    return not person.ids.isdisjoint(options.admins)


def refusal(person: Person, options: Options) -> str | None:
    """Why this person may not use the bot, or None if they may."""
    if person.standing == "outsider":
        return "I only work for my own team, in places that are not shared with outsiders."
    if is_admin(person, options) or not person.ids.isdisjoint(options.users):
        return None
    platform = person.id.partition(":")[0]
    has_list = any(entry.startswith(f"{platform}:") for entry in options.users)
    if has_list or person.standing == "guest":
        return f"You are not on my list of users. An admin can add {person.id} to `users`."
    return None
