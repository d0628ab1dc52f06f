"""However a post is cut, every piece fits and nothing is lost."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskhand.bot.chat.layout import lay_out
from deskhand.bot.chat.post import Button, Post
from deskhand.bot.text import exact_json
from deskhand.integrations.discord.platform import DiscordPlatform
from deskhand.integrations.slack.platform import SlackPlatform

PLATFORMS = [DiscordPlatform(None, []), SlackPlatform("token", "http://127.0.0.1/")]
runs = st.tuples(
    st.sampled_from(
        ["word ", "x", "\n", "\n\n", "&", "*_", "😀", "字", "@here", "\n```py\n", "- "]
    ),
    st.sampled_from([1, 1, 3, 200, 1500]),
)
texts = st.lists(runs, max_size=8).map(lambda parts: "".join(s * count for s, count in parts))


def ink(text):
    return "".join(text.replace("```py", "").replace("`", "").split())


@pytest.mark.parametrize("platform", PLATFORMS, ids=lambda platform: platform.name)
@given(field=st.sampled_from(["markdown", "text", "code"]), text=texts)
def test_every_piece_fits_and_nothing_is_lost(platform, field, text):
    post = Post(**{field: text}, footer="end", buttons=(Button("id", "Approve"),))
    pieces = lay_out(post, platform.size, platform.size_limit)

    assert all(platform.size(piece) <= platform.size_limit for piece in pieces)
    assert ink("".join(getattr(piece, field) for piece in pieces)) == ink(text)
    assert [bool(piece.buttons) for piece in pieces] == [False] * (len(pieces) - 1) + [True]


def test_a_code_block_is_closed_and_reopened():
    lines = [f"print({number})" for number in range(500)]
    pieces = lay_out(Post("\n".join(["```python", *lines, "```"])), PLATFORMS[0].size, 2000)

    blocks = [piece.markdown.split("\n") for piece in pieces]
    assert [(block[0], block[-1]) for block in blocks] == [("```python", "```")] * 3
    assert [line for block in blocks for line in block[1:-1]] == lines


@given(st.dictionaries(st.text(), st.text() | st.text("`\\\u202e\U000e0041 ")))
def test_what_a_card_shows_parses_back_to_the_arguments(arguments):
    shown = exact_json(arguments)
    assert json.loads(shown) == arguments
    assert shown.replace("\n", "").isprintable()
    assert "```" not in shown
