"""The model stand-in refuses what providers refuse, as seen through the real SDK."""

import asyncio

import openai
import pytest

from standins.model import Fail, ModelStandIn, Raw, Say, Use

USER = {"role": "user", "content": "hello"}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "done"}


def tool(name="look", kind="object"):
    return {"type": "function", "function": {"name": name, "parameters": {"type": kind}}}


def calling(*ids, arguments="{}"):
    function = {"name": "look", "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "tool_calls": calls}


@pytest.fixture
async def model():
    async with ModelStandIn(reasoning=True) as model:
        yield model


@pytest.fixture
async def client(model):
    options = {"base_url": model.base_url, "api_key": model.api_key, "max_retries": 0}
    async with openai.AsyncOpenAI(**options) as client:
        yield client


async def start(client, messages=(USER,), **options):
    return await client.chat.completions.create(
        model="test-model", messages=messages, stream=True, **options
    )


async def ask(client, **options):
    async with await start(client, **options) as stream:
        return [chunk.to_dict(warnings=False) async for chunk in stream]


def deltas(chunks, key):
    found = (choice["delta"].get(key) for chunk in chunks for choice in chunk["choices"])
    return [each for each in found if each]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"messages": []}, "non-empty"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "Unknown role"),
        ({"messages": [USER, calling("a")]}, "without a tool message"),
        ({"messages": [USER, calling("a"), USER, RESULT]}, "without a tool message"),
        ({"messages": [USER, RESULT]}, "no such call"),
        ({"messages": [USER, calling("a", "a"), RESULT]}, "Duplicate tool call"),
        ({"messages": [USER, calling("")]}, "Empty tool call id"),
        ({"messages": [USER, {"role": "assistant", "content": ""}]}, "content or tool_calls"),
        ({"messages": [USER, calling()]}, "non-empty"),
        ({"messages": [USER, calling("a", arguments={}), RESULT]}, "must be a string"),
        ({"messages": [USER, calling("a", arguments="{"), RESULT]}, "not valid JSON"),
        ({"messages": [USER, calling("a"), RESULT], "tools": [tool()]}, "reasoning_content"),
        ({"tools": []}, "non-empty"),
        ({"tools": [tool("a.b")]}, "Invalid tool name"),
        ({"tools": [tool(), tool()]}, "Duplicate tool name"),
        ({"tools": [tool(f"t{n}") for n in range(129)]}, "at most 128"),
        ({"tools": [tool(kind="array")]}, "type object"),
        ({"tool_choice": "none"}, "needs 'tools'"),
        ({}, "no reply left"),
    ],
)
async def test_a_bad_request_is_refused(model, client, options, problem):
    with pytest.raises(openai.BadRequestError, match=problem):
        await ask(client, **options)
    assert len(model.refusals) == 1


async def test_the_key_is_checked(model, client):
    assert [each.id async for each in client.models.list()] == model.models
    model.api_key = "another"
    with pytest.raises(openai.AuthenticationError):
        await ask(client)


async def test_the_script_comes_first_and_then_respond(model, client):
    model.script(Say("déjà vu, twice", [Use("look", {"at": "this"})], reasoning="hm"))
    model.respond = lambda body: body["messages"][-1]["content"]
    chunks = await ask(client, stream_options={"include_usage": True})
    assert "".join(deltas(chunks, "content")) == "déjà vu, twice"
    assert chunks[-2]["choices"][0]["finish_reason"] == "tool_calls"
    assert chunks[-1]["usage"]["total_tokens"]
    history = [USER, calling("a") | {"reasoning_content": ""}, RESULT]
    assert deltas(await ask(client, messages=history, tools=[tool()]), "content") == ["done"]


@pytest.mark.parametrize(
    ("quirk", "indexes", "ids"),
    [
        (None, [0, 0, 1, 1], 2),
        ("no_index", [None] * 4, 2),
        ("same_index", [0] * 4, 2),
        ("no_id", [0, 0, 1, 1], 0),
        ("new_id_each_fragment", [0, 0, 1, 1], 4),
        ("object_arguments", [0, 1], 2),
    ],
)
async def test_quirks_change_the_fragments(model, client, quirk, indexes, ids):
    model.script(Say(calls=[Use("look"), Use("look")], quirk=quirk))
    fragments = [each for (each,) in deltas(await ask(client), "tool_calls")]
    assert [each.get("index") for each in fragments] == indexes
    assert len({each["id"] for each in fragments if "id" in each}) == ids


async def test_scripted_failures_are_not_refusals(model, client):
    model.script(
        Say("half", cut="clean"),
        Say("half", cut="drop"),
        Say("half", error="overloaded"),
        Fail(429, "slow down"),
        Raw([b'data: {"choi', b'ces": []}\n\n']),
    )
    assert (await ask(client))[-1]["choices"][0]["finish_reason"] is None
    with pytest.raises(openai.APIConnectionError):
        await ask(client)
    with pytest.raises(openai.APIError, match="overloaded"):
        await ask(client)
    with pytest.raises(openai.RateLimitError):
        await ask(client)
    assert await ask(client) == [{"choices": []}]
    assert not model.refusals


async def test_a_pause_holds_back_half_of_the_text(model, client):
    model.script(Say("onetwo", pause=(pause := asyncio.Event())))
    seen = []
    async for chunk in await start(client):
        seen.append((chunk.choices[0].delta.content, pause.is_set()))
        if seen[-1][0] == "one":
            pause.set()
    assert seen[1:3] == [("one", False), ("two", True)]
