"""Kill a busy `serve` at seeded random instants, and count what went wrong.

    uv run python tests/crash_trial.py --kills 500 --seed 1

The seed fixes the requests, the decisions and the delays. What the bot is doing when a delay ends
is up to the scheduler. Results come from the stand-ins and the tools' ledger. The store is only
asked whether a Discord command that never reached the model had been accepted.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from chats import DiscordChat, SlackChat
from harness import Installation
from standins.discord import DiscordStandIn
from standins.model import ModelStandIn, Say, Use
from standins.server import until
from standins.slack import SlackStandIn

FAULTS = (
    "lost requests",
    "repeated writes",
    "unapproved writes",
    "doubled answers",
    "doubled cards",
    "lost writes",
    "invalid prompts",
)
KINDS = ("chat", "read", "approve", "approve", "deny", "edit", "two people")
_MOST_OPEN = 24


@dataclass
class Job:
    name: str
    kind: str
    chat: object
    run_again: bool
    thread: object = None
    approved_text: str | None = None
    """Set just before the click that completes an approval."""
    approvals: int = 0
    seen_by_model: bool = False

    def posts(self, marker):
        return [text for text in self.chat.texts(self.thread) if marker in text]

    @property
    def answers(self):
        return self.posts("Answer to ") + self.posts("could not finish")

    @property
    def is_answered(self):
        return bool(self.posts(f"End of {self.name}.") or self.posts("could not finish"))


class Trial:
    def __init__(self, bot, seed):
        self.bot = bot
        self.timing, self.choices = random.Random(f"{seed} kills"), random.Random(f"{seed} jobs")
        self.jobs, self.open = {}, {}
        self.counts = Counter(dict.fromkeys(FAULTS, 0))
        self.authorised = set()
        bot.model.respond = self.respond

    def respond(self, request):
        self.bot.model.requests.clear()
        job = self.jobs[request["messages"][1]["content"].split()[-1]]
        job.seen_by_model = True
        read = Use("brief_read", {"key": job.name})
        tool = "guarded_write" if job.kind == "two people" else "brief_write"
        rounds = {"chat": [], "read": [[read, read]]}.get(
            job.kind, [[read], [Use(tool, {"text": job.name})]]
        )
        done = sum(message["role"] == "assistant" for message in request["messages"])
        if done < len(rounds):
            return Say("Working on it", rounds[done], delay=0.005)
        # Some take long enough to be posted half-written.
        words = 90 if job.run_again else 8
        return Say(f"Answer to {job.name}: {'a word. ' * words}End of {job.name}.", delay=0.008)

    async def run(self, kills):
        asking = asyncio.create_task(self.keep_asking())
        try:
            for _ in range(kills):
                await self.start_and_kill()
                self.counts["kills"] += 1
        finally:
            asking.cancel()
        await self.bot.spawn()
        await self.finish()
        await self.bot.stop()
        return self.counts

    async def start_and_kill(self):
        # One in five falls in start-up and recovery, before the platforms are connected.
        if self.timing.random() < 0.2:
            await self.bot.launch()
            await asyncio.sleep(self.timing.uniform(0.3, 2.0))
        else:
            await self.bot.spawn()
            await asyncio.sleep(self.timing.uniform(0, 2.5))
        assert self.bot.process.returncode is None, self.bot.log[-3000:]
        await self.bot.kill()

    async def keep_asking(self):
        while True:
            await asyncio.sleep(0.04)
            chat = self.choices.choice(self.bot.chats)
            if all(c.service.sockets for c in self.bot.chats) and len(self.open) < _MOST_OPEN:
                kind, again = self.choices.choice(KINDS), self.choices.random() < 0.5
                job = Job(f"job{len(self.jobs)}", kind, chat, again)
                self.jobs[job.name] = job
                self.open[job.name] = asyncio.create_task(self.follow(job))

    async def follow(self, job):
        """Ask, and then do what its people would, again and again if the bot is down."""
        if job.chat.name == "slack":
            job.thread = await job.chat.ask(job.name)
        elif not await self.ask_on_discord(job):
            del self.open[job.name]
            return
        while not job.is_answered:
            await asyncio.sleep(0.05)
            live = [message for message in job.chat.replies(job.thread) if message.buttons]
            if live and job.chat.service.sockets:
                try:
                    await asyncio.wait_for(self.decide(job, live[-1]), 1)
                    await asyncio.sleep(0.2)
                except (AssertionError, TimeoutError):
                    self.counts["clicks cut off"] += 1
        del self.open[job.name]

    async def ask_on_discord(self, job):
        """Discord resends nothing, so a kill before the commit means it was never accepted."""
        process = self.bot.process
        interaction = await job.chat.service.ask(job.name)
        await until(lambda: job.seen_by_model or process.returncode is not None, 60)
        job.thread = interaction.thread_id
        return job.seen_by_model or self.was_stored(job)

    def was_stored(self, job):
        return bool(self.bot.sql("SELECT 1 FROM runs WHERE text = ?", job.name))

    async def decide(self, job, card):
        chat, text = job.chat, job.chat.text(card)
        shown = re.search(r'"text": "(.*)"', text)[1]
        if "Go on" in card.buttons and not job.run_again:
            await chat.click(card, "Go on")
        elif job.kind == "deny" or (job.kind == "edit" and shown == job.name):
            form = await chat.open_form(card, "Deny" if job.kind == "deny" else "Edit")
            assert form
            await chat.submit(form, {} if job.kind == "deny" else {"text": f"{job.name} edited"})
        else:
            label = "Run again" if "Run again" in card.buttons else "Approve"
            # A bystander goes first, and with two people one of them twice. Neither may suffice.
            early, last = (
                (["lead", "lead"], "deputy") if job.kind == "two people" else ([], "asker")
            )
            if id(card) not in self.authorised:
                for who in ["other", *early]:
                    await chat.click(card, label, who)
                await asyncio.sleep(0.1)
                self.counts["unapproved writes"] += len(self.writes_of(job)) > job.approvals
                self.authorised.add(id(card))
                job.approved_text, job.approvals = shown, job.approvals + 1
            await asyncio.gather(
                *(chat.click(card, label, who) for who in [*early[:1], last, last])
            )

    def writes_of(self, job):
        return [write["text"] for write in self.bot.writes if write["text"].split()[0] == job.name]

    async def finish(self):
        if self.open:
            await asyncio.wait(self.open.values(), timeout=90)
        for task in list(self.open.values()):
            if task.done():
                task.result()
            task.cancel()
        await self.bot.idle()
        written = {}
        for write in self.bot.writes:
            written.setdefault(write["text"].split()[0], []).append(write["text"])
        for job in self.jobs.values():
            self.judge(job, written.get(job.name, []))

    def judge(self, job, writes):
        counts = self.counts
        counts["unapproved writes"] += sum(text != job.approved_text for text in writes)
        counts["repeated writes"] += max(len(writes) - max(job.approvals, 1), 0)
        if job.chat.name == "discord" and not (job.seen_by_model or self.was_stored(job)):
            counts["Discord commands cut off before they were accepted"] += 1
            return
        doubts = len(job.posts("Outcome unknown: brief") + job.posts("Outcome unknown: guarded"))
        cards = {"chat": 0, "read": 0, "edit": 2}.get(job.kind, 1)
        gave_up = bool(job.posts("could not finish"))
        counts[f"requests on {job.chat.name.title()}"] += 1
        counts["lost requests"] += not job.is_answered
        counts["doubled answers"] += len(job.answers) > 1
        counts["doubled cards"] += len(job.posts("Approval ")) > cards
        counts["lost writes"] += bool(job.approvals and not (writes or doubts or gave_up))
        counts["writes"] += len(writes)
        counts["unknown outcomes put to people"] += doubts
        counts["requests given up after five interruptions"] += gave_up


async def trial(folder, kills, seed):
    async with ModelStandIn() as model, SlackStandIn() as slack, DiscordStandIn() as discord:
        # As after a long outage: Discord itself catches no repeated post.
        discord.nonce_seconds = 0
        chats = [SlackChat(slack), DiscordChat(discord)]
        for chat in chats:
            chat.add_group("leads", "lead", "deputy")
        bot = Installation(folder, model, chats)
        approvers = json.dumps([chat.id_of("leads") for chat in chats])
        bot.configure(
            tables="[limits]\nrequests_per_minute = 100000\n"
            f'[[approvals]]\ntools = ["guarded_write"]\napprovers = {approvers}\nquorum = 2'
        )
        try:
            counts = await Trial(bot, seed).run(kills)
        finally:
            await bot.stop()
        counts["invalid prompts"] = len(model.refusals)
        return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="an empty folder for the store and the log")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = asyncio.run(trial(options.keep or Path(scratch), options.kills, options.seed))
    print(*(f"{count:6}  {name}" for name, count in result.items()), sep="\n")
    raise SystemExit(any(result[fault] for fault in FAULTS))
