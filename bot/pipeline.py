"""The one path of every call: look up, validate, check, approve if it writes, record, run."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import from_json, to_json

from deskhand.bot import approvals, limits
from deskhand.bot.call import Call, State
from deskhand.bot.definition import Arguments, Handler, Tool
from deskhand.bot.errors import OutcomeUnknownError, ToolError
from deskhand.bot.events import Emit, StepChanged
from deskhand.bot.journal.ids import short_id
from deskhand.bot.journal.store import Store
from deskhand.bot.options import Limits
from deskhand.bot.run import Progress
from deskhand.bot.secrets import Secrets
from deskhand.bot.text import one_line, well_formed
from deskhand.bot.toolbox import Toolbox, look_up
from deskhand.bot.transcript import ToolRequest

log = logging.getLogger(__name__)

MOST_RESULT_CHARACTERS = 10_000_000


class _TimeLimitError(OutcomeUnknownError):
    pass


@dataclass(frozen=True)
class Pipeline:
    toolbox: Toolbox
    store: Store
    limits: Limits
    secrets: Secrets

    async def offer(self) -> dict[str, Tool]:
        return await self.toolbox.available()

    def prepare(
        self,
        progress: Progress,
        tools: dict[str, Tool],
        requests: Sequence[ToolRequest],
        purpose: str,
    ) -> list[Call]:
        """Turn a round's requests into calls. Those that cannot run come back already settled."""
        run, now, purpose = progress.run, time.time(), one_line(purpose, 200)
        calls = []
        for position, request in enumerate(requests):
            call = Call(
                short_id(), run.id, run.rounds, position, request.id, request.name, {}, purpose, now
            )
            try:
                call = replace(call, arguments=parse_arguments(request.arguments))
                call = replace(call, arguments=look_up(tools, call.tool).pin(call.arguments))
            except Exception as error:  # A tool's own validators can raise anything.
                call = self._ended(call, "failed", _explain(error))
            if limits.is_repeat(call, progress.calls.values()):
                call = self._ended(call, "repeated", "Not run: you have made this call already.")
            calls.append(call)
        return calls

    async def settle(self, progress: Progress, emit: Emit) -> None:
        """Take each open call as far as it goes: reads side by side, then writes in turn."""

        def show(call: Call) -> None:
            progress.calls[call.id] = call
            emit(StepChanged(call))

        async def step(call: Call) -> None:
            ended = await self._attempt(progress, call, show)
            if not ended.is_open:
                await self.store.run(approvals.finish_call, progress.run, ended)
            show(ended)

        open_calls = [call for call in progress.calls.values() if call.is_open]
        fresh = [step(call) for call in open_calls if call.state == "pending"]
        for error in await asyncio.gather(*fresh, return_exceptions=True):
            if error is not None:
                raise error
        for call in open_calls:
            if call.state in ("approved", "running"):
                await step(call)

    async def _attempt(self, progress: Progress, call: Call, show: Callable[[Call], None]) -> Call:
        if call.state == "running":
            return self._unknown(call, "Deskhand stopped while this was running.")
        try:
            tool = await self._cleared(call)
        except ToolError as error:
            return self._ended(call, "failed", f"Not run: {error}")
        if call.state == "pending" and not tool.read_only:
            return replace(call, state="waiting")

        approved = call.state == "approved"
        call = replace(call, state="running", started_at=time.time())
        if approved:
            # From here on, a crash leaves a row that says the write may have happened.
            await self.store.run(approvals.record_intent, progress.run, call)
        show(call)
        try:
            value = await self._within_limit(tool.handler, call)
        except ToolError as error:
            if isinstance(error, OutcomeUnknownError) and not tool.read_only:
                return self._unknown(call, str(error))
            state: State = "timed_out" if isinstance(error, _TimeLimitError) else "failed"
            return self._ended(call, state, str(error))
        return self._done(call, value)

    async def _cleared(self, call: Call) -> Tool:
        """The call's tool, if the arguments are still right for it."""
        tool = await self.toolbox.find(call.tool)
        if call.state == "approved" and tool.pin(call.arguments) != call.arguments:
            raise ToolError("the tool's parameters have changed since this call was approved.")
        if tool.check:
            await self._within_limit(tool.check, call)
        return tool

    async def _within_limit(self, handler: Handler, call: Call) -> Any:
        """Run a tool's own code. Whatever goes wrong in it comes out as a `ToolError`."""
        seconds = self.limits.tool_seconds
        try:
            async with asyncio.timeout(seconds) as limit:
                return await handler(call.arguments)
        except ToolError:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            if limit.expired():
                raise _TimeLimitError(f"No result within the limit of {seconds:g} s.") from None
            log.warning("%s raised an exception", call.tool, exc_info=True)
            kind = OutcomeUnknownError if _may_have_arrived(error) else ToolError
            raise kind(_explain(error)) from error

    def _done(self, call: Call, value: Any) -> Call:
        if isinstance(value, str):
            return self._ended(call, "done", value)
        try:
            text = to_json(value, fallback=str, inf_nan_mode="strings").decode()
        except ValueError as error:
            # The tool has done its work, so this must not read as a failure to be retried.
            return self._ended(call, "done", f"The tool finished; its result is not JSON: {error}")
        call = self._ended(call, "done", text)
        return replace(call, result_is_json=call.result == text or _is_json(call.result))

    def _unknown(self, call: Call, cause: str) -> Call:
        advice = "It may or may not have happened. Running it again needs a new approval."
        return self._ended(call, "unknown", f"Outcome unknown. {cause} {advice}")

    def _ended(self, call: Call, state: State, result: str) -> Call:
        result = well_formed(self.secrets.redact(result))
        if len(result) > MOST_RESULT_CHARACTERS:
            notice = f"[Only the first {MOST_RESULT_CHARACTERS:,} of {len(result):,} characters:]"
            result = f"{notice}\n{result[:MOST_RESULT_CHARACTERS]}"
        return replace(call, state=state, result=result, finished_at=time.time())


def parse_arguments(text: str) -> Arguments:
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
        json.dumps(arguments, allow_nan=False)  # 1e999 parses, as infinity.
    except ValueError as error:
        got = one_line(text, 200)
        raise ToolError(f"The arguments are not valid JSON ({error}): {got}") from None
    if not isinstance(arguments, dict):
        raise ToolError(f"The arguments must be a JSON object, not {one_line(text, 200)}")
    return arguments


def _explain(error: BaseException) -> str:
    return str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}"


def _may_have_arrived(error: BaseException | None) -> bool:
    """Whether a timeout or a lost connection is behind the error, as HTTP libraries wrap them."""
    for _ in range(10):
        if error is None or isinstance(error, ConnectionRefusedError):
            break
        if isinstance(error, TimeoutError | ConnectionError):
            return True
        error = error.__cause__ or error.__context__
    return False


def _is_json(text: str) -> bool:
    try:
        from_json(text)
    except ValueError:
        return False
    return True
