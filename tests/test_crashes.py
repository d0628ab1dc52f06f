"""`serve` as a real process, killed at the moments that matter."""

import asyncio

from standins.model import Say, Use
from standins.server import until


async def test_a_card_outlives_a_kill_and_its_write_runs_once(bot, chat, model):
    calls = [Use("look_up", {"key": "a"}), Use("send_note", {"text": "hi"})]
    model.script(Say(calls=calls), "Sent.")
    await bot.spawn()
    thread = await chat.ask("send it")
    card = await chat.card(thread)
    await bot.kill()
    await bot.spawn()
    assert bot.writes == []
    await chat.click(card, "Approve")
    await chat.reply(thread, "Sent.")
    await bot.idle()

    assert bot.writes == [{"text": "hi", "priority": "low"}]
    assert (len(chat.replies(thread)), len(model.requests)) == (3, 2)


async def test_a_write_cut_off_by_a_kill_is_not_run_again(bot, chat, model):
    model.script(Say(calls=[Use("slow_write", {"text": "x", "wait_for": "go"})]), "Please check.")
    await bot.spawn()
    thread = await chat.ask("write it")
    await chat.click(card := await chat.card(thread), "Approve")
    await until(lambda: bot.writes)
    await bot.kill()
    (bot.folder / "go").touch()
    await bot.start()
    answer = await chat.reply(thread, "Please check.")

    assert bot.writes == [{"text": "x"}]
    assert "Outcome unknown" in chat.text(card)
    assert "unknown" in chat.text(answer)


async def test_a_half_streamed_answer_is_repaired(bot, chat, model):
    model.script(Say("A first try that never ends.", pause=asyncio.Event()), "The whole answer.")
    await bot.spawn()
    thread = await chat.ask("tell me")
    await chat.reply(thread, "A first")
    await bot.kill()
    await bot.start()
    await bot.idle()

    assert chat.texts(thread) == ["The whole answer."]


async def test_an_answer_posted_just_before_a_kill_is_not_posted_again(bot, chat, model):
    model.script("The answer.")
    chat.service.nonce_seconds = 0
    await bot.spawn()
    post = chat.hold_post()
    thread = await chat.ask("tell me")
    await post.reached.wait()
    await bot.kill()
    post.release.set()
    await bot.start()
    await bot.idle()

    assert chat.texts(thread) == ["The answer."]


async def test_sigterm_lets_a_running_request_finish(bot, chat, model):
    model.script(Say(calls=[Use("look_up", {"key": "a", "wait_for": "go"})]), "Finished.")
    await bot.spawn()
    thread = await chat.ask("look")
    await chat.reply(thread, "running")
    bot.process.terminate()
    (bot.folder / "go").touch()

    assert await bot.process.wait() == 0
    assert chat.texts(thread)[-1] == "Finished."
    assert "Traceback" not in bot.log
