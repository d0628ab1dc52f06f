"""CPU time of the standard turn through `Agent.chat`: `uv run python bench/turn.py`.

With 20 tools declared, the model asks for two calls, then one more, then streams 200 chunks. The
model runs in another process, so the figure is Deskhand's alone, with its durable store.
"""

import asyncio
import multiprocessing
import statistics
import sys
import tempfile
import time
from pathlib import Path

from deskhand.bot import Agent, tool
from deskhand.integrations.models.chat_completions import ChatCompletions

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from standins.model import ModelStandIn, Say, Use

ANSWER = "A word. " * 199 + "The end."
# Name, messages already in the thread, seconds between chunks, turns timed.
CASES = [("new thread", 0, 0, 100), ("200 prior messages", 200, 0, 20), ("paced", 0, 0.005, 5)]


def respond(request):
    last = request["messages"][-1]
    if last["role"] == "user":
        if last["content"].endswith("chat"):
            return "A short reply of the kind that fills a thread."
        return Say(calls=[Use(f"look_up_{n}", {"key": "a"}) for n in (0, 1)])
    if request["messages"][-2]["role"] == "tool":
        return Say(calls=[Use("look_up_2", {"key": "b"})])
    return Say(ANSWER, delay=request["delay"])


def serve_model(pipe):
    async def serve():
        async with ModelStandIn(respond) as model:
            pipe.send((model.base_url, model.api_key))
            await asyncio.Future()

    asyncio.run(serve())


async def look_up(key: str, limit: int = 10) -> dict[str, str]:
    """Look a key up in one of the team's systems."""
    return {key: "value"}


async def measure(base_url, api_key, prior, delay, turns):
    tools = [tool(look_up, name=f"look_up_{n}", read_only=True) for n in range(20)]
    with tempfile.TemporaryDirectory() as folder:
        async with (
            ChatCompletions("test-model", base_url, api_key, {"delay": delay}) as model,
            Agent(model, tools, database=f"sqlite:///{folder}/store.db") as agent,
        ):
            costs = []
            for turn in range(turns + 1):
                for _ in range(prior // 2):
                    await agent.chat("chat", thread=str(turn))
                start = time.process_time()
                answer = await agent.chat("work", thread=str(turn))
                costs.append(time.process_time() - start)
                assert (answer.text, [c.state for c in answer.calls]) == (ANSWER, ["done"] * 3)
    return statistics.median(costs[1:])


if __name__ == "__main__":
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_model, args=(theirs,), daemon=True).start()
    address = ours.recv()
    for name, *case in CASES:
        print(f"{name:20}{asyncio.run(measure(*address, *case)) * 1000:6.1f} ms CPU a turn")
