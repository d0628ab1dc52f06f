"""`[[approvals]]` rules, alike on Slack and Discord."""

import json

import pytest

from standins.model import Say, Use
from standins.server import until

NOTE = Say(calls=[Use("send_note", {"text": "hi"})])


def rule(chat, *approvers, tools=("send_*",), **settings):
    settings["tools"] = tools
    if approvers:
        settings["approvers"] = [chat.id_of(who) for who in approvers]
    return "[[approvals]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in settings.items())


@pytest.fixture(autouse=True)
def _team(chat, model):
    chat.add_group("leads", "lead", "deputy")
    model.respond = lambda request: "Over." if request["messages"][-1]["role"] == "tool" else NOTE


async def test_two_different_approvers_are_needed_and_the_asker_is_not_one(bot, chat):
    bot.configure(tables=rule(chat, "leads", "asker", quorum=2, self_approval=False))
    await bot.start()
    thread = await chat.ask("send it")
    card = await chat.card(thread)
    await chat.reply(thread, "waiting for a decision on send_note")
    assert chat.take_pings() == {"lead", "deputy"}

    for who, told in [("asker", "your own request"), ("admin", "not an approver")]:
        await chat.click(card, "Approve", who)
        await chat.whisper(who, told)
    await chat.click(card, "Approve", "lead")
    await until(lambda: "It needs 1 more" in chat.text(card))
    await chat.click(card, "Approve", "lead")
    await chat.whisper("lead", "approved this already")
    await bot.stop()
    await bot.start()
    assert bot.writes == []

    await chat.click(card, "Approve", "deputy")
    await chat.reply(thread, "Over.")
    assert len(bot.writes) == 1
    assert all(chat.id_of(who) in chat.text(card) for who in ("lead", "deputy"))


async def test_every_rule_that_applies_must_be_met(bot, chat):
    bot.configure(tables=rule(chat, "lead") + rule(chat, "other", tools=["*_note"]) + rule(chat))
    await bot.start()
    card = await chat.card(thread := await chat.ask("send it"))
    await chat.click(card, "Approve", "lead")
    await until(lambda: "Approved by" in chat.text(card))
    await bot.idle()
    assert bot.writes == []
    await chat.click(card, "Approve", "other")
    await chat.reply(thread, "Over.")
    chat.take_pings()


async def test_a_rule_can_put_a_read_behind_approval(bot, chat, model):
    model.script(Say(calls=[Use("look_up", {"key": "salary"})]))
    bot.configure(tables=rule(chat, tools=["look_up"]))
    await bot.start()
    card = await chat.card(thread := await chat.ask("look"))
    assert "value of" not in str(chat.texts(thread))
    await chat.click(card, "Approve")
    await chat.reply(thread, "value of salary")


@pytest.mark.parametrize(
    ("elsewhere", "may_approve"),
    [({}, False), ({"expiry": "1h"}, False), ({"self_approval": True}, True)],
)
async def test_another_channel_gets_round_a_rule_only_if_the_settings_say_so(
    bot, chat, elsewhere, may_approve
):
    finance = chat.add_channel("finance")
    bot.configure(
        tables=rule(chat, "lead", channels=[f"{chat.name}:{finance}"])
        + (rule(chat, **elsewhere) if elsewhere else "")
    )
    await bot.start()
    await chat.click(await chat.card(thread := await chat.ask("send it")), "Approve")
    if may_approve:
        await chat.reply(thread, "Over.")
    else:
        await chat.whisper("asker", "cannot approve")
    guarded = await chat.ask("send it", who="other", channel=finance)
    await chat.click(await chat.card(guarded), "Approve", "other")
    await chat.whisper("other", "cannot approve")
    await chat.reply(guarded, "waiting for a decision")

    assert len(bot.writes) == may_approve
    assert chat.take_pings() == {"lead"}


async def test_an_approver_who_cannot_see_the_thread_gets_a_card_that_settles_with_it(bot, chat):
    private = chat.add_channel("private", "asker", "lead")
    bot.configure(tables=rule(chat, "leads", quorum=2))
    await bot.start()
    thread = await chat.ask("send it", channel=private)
    card, copy = await chat.card(thread), await chat.direct_card("deputy")
    await chat.reply(thread, "waiting for a decision")
    assert (chat.text(copy), chat.take_pings(), chat.dms("lead")) == (chat.text(card), {"lead"}, [])

    await chat.edit(copy, who="deputy", text="hello")
    card = await chat.card(thread, after=card)
    await until(lambda: not copy.buttons)
    copy = await chat.direct_card("deputy")
    await chat.click(copy, "Approve", "deputy")
    await chat.click(card, "Approve", "lead")
    await chat.reply(thread, "Over.")
    await bot.idle()
    assert (chat.text(copy), copy.buttons) == (chat.text(card), [])
    assert [write["text"] for write in bot.writes] == ["hello"]
    chat.take_pings()


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_a_dm_gets_round_no_rule(bot, chat):
    bot.configure(tables=rule(chat, "lead", channels=["slack:CGENERAL"]))
    await bot.start()
    await chat.click(await chat.card(thread := await chat.service.dm("send it")), "Approve")
    await chat.whisper("asker", "cannot approve")
    await chat.click(await chat.direct_card("lead"), "Approve", "lead")
    await chat.reply(thread, "Over.")


async def test_approve_all_in_a_dm_covers_the_cards_in_that_dm(bot, chat, model):
    uses = [Use("send_note", {"text": text}) for text in "ab"] + [Use("set_flag", {"name": "c"})]
    model.script(Say(calls=uses))
    private = chat.add_channel("private", "asker")
    bot.configure(tables=rule(chat, "lead"))
    await bot.start()
    thread = await chat.ask("do all three", channel=private)
    offer = await until(
        lambda: next((m for m in chat.dms("lead") if "Approve all" in m.buttons), 0)
    )
    await chat.click(offer, "Approve all", "lead")
    await until(lambda: len(bot.writes) == 2)
    await bot.idle()

    assert "set_flag" not in str([chat.text(message) for message in chat.dms("lead")])
    assert ["set_flag" in chat.text(card) for card in await chat.cards(thread)] == [True]


async def test_a_card_expires_by_itself_while_the_bot_runs(bot, chat):
    bot.configure(tables=rule(chat, expiry="1s"))
    await bot.start()
    await chat.reply(thread := await chat.ask("send it"), "Over.")
    assert "Nobody approved it in time" in chat.texts(thread)[1]
    chat.take_pings()


async def test_those_who_have_not_voted_are_reminded_once_before_expiry(bot, chat):
    private = chat.add_channel("private", "asker", "lead", "other")
    bot.configure(tables=rule(chat, "leads", "other", quorum=3, expiry="4h"))
    await bot.start()
    thread = await chat.ask("send it", channel=private)
    await chat.reply(thread, "waiting for a decision")
    chat.take_pings()
    await chat.click(card := await chat.card(thread), "Approve", "lead")
    await until(lambda: "Approved by" in chat.text(card))
    for hours, awaited in [(2, "Reminder"), (1, "Reminder"), (1, "Over.")]:
        await bot.stop()
        for column in ("expires_at", "remind_at", "due_at"):
            bot.sql(f"UPDATE calls SET {column} = {column} - ?", hours * 3600)
        await bot.start()
        await chat.reply(thread, awaited)
        await bot.idle()

    direct = [chat.text(message) for message in chat.dms("deputy")]
    assert [sum("Reminder" in t for t in texts) for texts in (chat.texts(thread), direct)] == [1, 1]
    assert (chat.take_pings(), bot.writes, direct[0]) == ({"other"}, [], chat.text(card))
    assert "Nobody approved it in time" in direct[0]


async def test_a_rule_that_can_never_be_met_is_reported_and_lets_nothing_wait(bot, chat, caplog):
    bot.configure(tables=rule(chat, "leads", quorum=3))
    await bot.start()
    await until(lambda: "approvals[0] can never be met" in caplog.text)
    await chat.reply(thread := await chat.ask("send it"), "Over.")
    await chat.reply(thread, "too few people")
    assert bot.writes == []


async def test_an_approval_that_no_longer_meets_the_rule_does_not_run(bot, chat):
    await bot.start()
    await chat.card(thread := await chat.ask("send it"))
    await bot.stop()
    approve_while_down(bot, chat)
    bot.configure(tables=rule(chat, "lead"))
    await bot.start()
    await chat.reply(thread, "no longer met")
    assert bot.writes == []


def approve_while_down(bot, chat):
    """The journal as a kill right after the asker's click leaves it."""
    bot.sql("UPDATE calls SET state = 'approved'")
    bot.sql("UPDATE runs SET state = 'ready'")
    bot.sql(
        "INSERT INTO votes (call_id, person, person_name, groups, verdict, version, detail, "
        "created_at) SELECT id, ?, 'asker', '[]', 'approve', 0, '', 0 FROM calls",
        chat.id_of("asker"),
    )


async def test_running_again_is_under_the_same_rule(bot, chat, model):
    model.script(Say(calls=[Use("slow_write", {"text": "x", "wait_for": "go"})]))
    two_leads = rule(chat, "leads", tools=["slow_write"], quorum=2)
    bot.configure(tables=f"{two_leads}[limits]\ntool_seconds = 0.5")
    await bot.start()
    card = await chat.card(thread := await chat.ask("write it"))
    for who in ("lead", "deputy"):
        await chat.click(card, "Approve", who)
    doubt = await chat.reply(thread, "Outcome unknown: slow_write")
    (bot.folder / "go").touch()
    await chat.click(doubt, "Run again")
    await chat.whisper("asker", "cannot approve")
    await chat.click(doubt, "Run again", "lead")
    await until(lambda: "It needs 1 more" in chat.text(doubt))
    assert len(bot.writes) == 1

    await chat.click(doubt, "Run again", "deputy")
    await chat.reply(thread, "Over.")
    assert len(bot.writes) == 2
    chat.take_pings()


async def test_an_edit_voids_earlier_votes_and_is_no_vote_itself(bot, chat):
    bot.configure(tables=rule(chat, "leads", quorum=2, self_approval=False))
    await bot.start()
    first = await chat.card(thread := await chat.ask("send it"))
    stale = chat.snapshot(first)
    await chat.click(first, "Approve", "lead")
    await chat.edit(first, who="deputy", text="changed")
    second = await chat.card(thread, after=first)
    await chat.click(second, "Approve", "deputy")
    await chat.click(first, "Approve", "lead", stale=stale)
    await chat.whisper("lead", "replaced by a newer one")
    await bot.idle()
    assert bot.writes == []

    await chat.click(second, "Approve", "lead")
    await chat.reply(thread, "Over.")
    assert [write["text"] for write in bot.writes] == ["changed"]
    chat.take_pings()


@pytest.mark.parametrize("here", [False, True], ids=["catch-all", "this channel's"])
async def test_a_broad_rule_does_not_make_a_guarded_tool_self_approvable(bot, chat, here):
    finance = [f"{chat.name}:{chat.add_channel('finance')}"]
    place = {"channels": [f"{chat.name}:{chat.channel}"]} if here else {}
    broad = rule(chat, "asker", "other", tools=["*"], **place)
    bot.configure(tables=rule(chat, "leads", channels=finance, self_approval=False) + broad)
    await bot.start()
    card = await chat.card(thread := await chat.ask("send it"))
    await chat.reply(thread, "waiting for a decision")
    for who in ("asker", "other"):
        await bot.idle()
        assert bot.writes == []
        await chat.click(card, "Approve", who)
        await until(lambda who=who: chat.whispers(who) or chat.id_of(who) in chat.text(card))
    await bot.idle()

    assert len(bot.writes) == here
    chat.take_pings()


async def test_an_approver_who_has_left_counts_for_nothing(bot, chat, caplog):
    chat.remove_person("other")
    bot.configure(tables=rule(chat, "other"))
    await bot.start()
    await until(lambda: "can never be met" in caplog.text)
    await chat.reply(await chat.ask("send it"), "too few people")


async def test_the_thread_is_told_of_an_approver_who_cannot_be_reached(bot, chat):
    private = chat.add_channel("private", "asker")
    if chat.name == "slack":
        chat.service.fail("conversations.open", "user_not_visible")
    else:
        chat.service.closed_dms.add(chat.people["lead"])
    bot.configure(tables=rule(chat, "lead"))
    await bot.start()
    await chat.reply(await chat.ask("send it", channel=private), "could not be sent a card")
    await bot.idle()
    chat.service.refusals.clear()


async def test_a_waiting_card_follows_a_new_rule(bot, chat):
    await bot.start()
    card = await chat.card(thread := await chat.ask("send it"))
    await bot.stop()
    bot.configure(tables=rule(chat, "lead"))
    await bot.start()
    await chat.reply(thread, "waiting for a decision")

    assert ("1 more of its approvers" in chat.text(card), chat.take_pings()) == (True, {"lead"})
