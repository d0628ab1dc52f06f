"""The agent loop: model, tools, model, until there is an answer or people must decide."""

from dataclasses import dataclass

from deskhand.bot import briefing, limits
from deskhand.bot.completion import complete_whole
from deskhand.bot.definition import Tool
from deskhand.bot.events import Answer, Emit, Outcome, StepChanged, Suspended
from deskhand.bot.journal import runs
from deskhand.bot.journal.store import Store
from deskhand.bot.model import Model, Prompt
from deskhand.bot.options import Options
from deskhand.bot.pipeline import Pipeline
from deskhand.bot.run import Progress
from deskhand.bot.secrets import Secrets
from deskhand.bot.text import digest
from deskhand.bot.transcript import Message


@dataclass(frozen=True)
class Loop:
    model: Model
    pipeline: Pipeline
    store: Store
    options: Options
    secrets: Secrets

    async def advance(self, progress: Progress, emit: Emit) -> Outcome:
        """Take a run as far as it can go. It is the same whether new, approved or recovered."""
        while True:
            await self.pipeline.settle(progress, emit)
            if waiting := tuple(call for call in progress.calls.values() if call.is_open):
                return Suspended(waiting)

            tools = await self.pipeline.offer(progress)
            limit = limits.reached(progress, self.options.limits)
            prompt = self._prompt(progress, tools, conclude=limit is not None)
            reply = await complete_whole(self.model, prompt, emit)
            progress.messages += map(self._without_secrets, reply.messages)
            if not reply.requests:
                text = limits.with_notices(
                    self.secrets.redact(reply.text), [limit, reply.notice], progress
                )
                return Answer(text, tuple(progress.calls.values()))

            calls = self.pipeline.prepare(progress, tools, reply.requests, purpose=reply.text)
            await self.store.insist(runs.record_round, progress, calls)
            progress.add_round(calls)
            for call in calls:
                emit(StepChanged(call, is_new=True))

    def _prompt(self, progress: Progress, tools: dict[str, Tool], conclude: bool) -> Prompt:
        system = briefing.system_prompt(self.secrets.redact(self.options.instructions))
        declared = tuple(tools[name] for name in sorted(tools))
        prefix = "\n".join([self.model.name, system, *(tool.definition for tool in declared)])
        progress.use_prompt(digest(prefix, 64))
        progress.catch_up(self.options.timezone)
        if conclude:
            progress.messages.append(briefing.CONCLUDE)
        return Prompt(system, declared, progress.messages, may_call=not conclude)

    def _without_secrets(self, message: Message) -> Message:
        redact = self.secrets.redact
        requests = tuple(r._replace(arguments=redact(r.arguments)) for r in message.requests)
        return message._replace(text=redact(message.text), requests=requests)
