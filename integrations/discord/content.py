"""Posts as Discord messages."""

import re

import discord

from deskhand.bot.chat.post import Post

_FORMATTING = re.compile(r"[\\*_~|`\[<]|^[ \t]*[->#]", re.MULTILINE)
_STYLES = {
    "plain": discord.ButtonStyle.secondary,
    "primary": discord.ButtonStyle.success,
    "danger": discord.ButtonStyle.danger,
}


def text(post: Post, reference: str) -> str:
    code = f"```\n{post.code}\n```" if post.code else ""
    parts = (post.markdown, literal(post.text), code, literal(post.footer), mark(reference))
    return "\n".join(filter(None, parts))


def mark(reference: str) -> str:
    """The small last line by which a message is found again: history keeps no hidden field."""
    return f"-# {reference}"


def literal(text: str) -> str:
    return _FORMATTING.sub(lambda match: f"{match[0][:-1]}\\{match[0][-1]}", text)


def view(post: Post) -> discord.ui.View:
    buttons = discord.ui.View(timeout=None)
    for button in post.buttons:
        style = _STYLES[button.style]
        buttons.add_item(discord.ui.Button(label=button.label, custom_id=button.id, style=style))
    # The library keeps no stopped view in memory; clicks are routed by their id alone.
    buttons.stop()
    return buttons
