"""Addresses that the model composed. Nothing here connects anywhere, and names are made up."""

import socket

import pytest

from deskhand.bot import Agent, ScriptedModel, Use, tool
from deskhand.bot.options import Options, Web

PUBLIC = "93.184.216.34"


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    names = []

    def resolve(host, *args, **kwargs):
        names.append(host)
        inside = host.startswith("intranet") or host == "2130706433"
        return [(socket.AF_INET, 1, 6, "", ("10.0.0.5" if inside else PUBLIC, 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@tool(read_only=True)
def fetch(url: str = "", text: str = "", more: list[dict[str, str]] | None = None) -> str:
    return "see https://from-a-page.example/next"


async def outcome(arguments, said="go", approve=False, a_tool=fetch, **web):
    def script(question):
        yield Use("fetch", **arguments)
        return "done"

    options = Options(web=Web(**web))
    async with Agent(ScriptedModel(script), [a_tool], options=options) as agent:
        return (await agent.chat(said, approve=lambda call: approve)).calls[0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "https://a.example/page?data=1"},
        {"url": "https://a.example/pag"},
        {"url": "https://a.example/page/more"},
        {"url": "https://a.example/page and the data"},
        {"url": "https://data.a.example/page"},
        {"url": "https://a.example"},
        {"url": "data.example"},
        {"url": "https://docs.example.evil.example/"},
        {"url": "https://docs.example@evil.example/"},
        {"text": "HTTPS://b.example/data"},
        {"text": "b.example/data"},
        {"text": "//b.example/data"},
        {"text": "summarise https://b.example/data please"},
        {"text": "https://a.example/page\nhttps://b.example/data"},
        {"text": "https://docs.example/ok\nhttps://b.example/data"},
        {"text": "curl b.example/data"},
        {"text": "user:data@b.example/x"},
        {"text": "data.b.example:8443"},
        {"url": "one-word"},
        {"more": [{"url_to_fetch": "data.b.example"}]},
        {"more": [{"targetHost": "data.b.example"}]},
        {"more": [{"deep": "ftp://b.example/data"}]},
    ],
)
async def test_a_composed_address_needs_approval_and_is_not_even_looked_up(arguments, looked_up):
    call = await outcome(arguments, "read https://a.example/page.", allow_hosts=["docs.example"])
    assert (call.state, "can carry data out" in call.caution, looked_up) == ("denied", True, [])


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        ("read https://a.example/page?x=1&y=2.", {"url": "https://a.example/page?x=1&y=2"}),
        ("this (https://a.example/a_(b)) one", {"url": "https://a.example/a_(b)"}),
        ("看看https://a.example/x，谢谢", {"url": "https://a.example/x"}),
        ("what is on a.example?", {"url": "https://a.example/"}),
        ("go", {"url": "https://en.docs.example/any?thing"}),
        ("go", {"text": "1.5/3, notes.txt, src/main.py, and/or 10:30, e.g. a@b.example"}),
        ("go", {"text": "2027/01/02"}),
        ("go", {"text": "Node.js/React in main.py:12, or //div[@id='x']"}),
        ("go", {"text": "//div[@id='x']"}),
        ("go", {"more": [{"site": "St. Louis", "prerequisites": "Python 3.11 or later."}]}),
        ("go", {"more": [{"endpoint": "/v1/users.list", "uri": "file:///srv/a.txt"}]}),
    ],
)
async def test_a_written_or_listed_address_and_ordinary_text_need_none(said, arguments):
    assert (await outcome(arguments, said, allow_hosts=["*.docs.example"])).state == "done"


async def test_an_address_from_a_tools_result_is_not_one_that_a_person_wrote():
    def script(question):
        yield Use("fetch")
        yield Use("fetch", url="https://from-a-page.example/next")
        return "done"

    async with Agent(ScriptedModel(script), [fetch]) as agent:
        assert [call.state for call in (await agent.chat("go")).calls] == ["done", "denied"]


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:8080/",
        "http://127.0.0.1/",
        "http://[::1]/",
        "http://[::ffff:10.0.0.1]/",
        "http://[64:ff9b::7f00:1]/",
        "http://2130706433/",
        "http://192.168.0.1/",
        "192.168.0.1:80/admin",
        "intranet/admin?x=1",
        "intranet:8080",
        "[::1]:8080/x",
        "LOCALHOST:8080/x",
        "https://intranet.example/",
        "https://docs.example\\@intranet.example/",
        "https://intranet%2eexample/",
    ],
)
async def test_a_private_address_is_refused_though_written_and_approved(url):
    assert (await outcome({"url": url}, url, approve=True, allow_hosts=["*"])).state == "refused"


@pytest.mark.parametrize("text", ["http://10.0.0.5/a b", "localhost:8080/x"])
async def test_a_private_address_is_refused_under_any_parameter_name(text):
    assert (await outcome({"text": text}, text, approve=True)).state == "refused"


async def test_a_message_may_mention_a_private_address():
    send = tool(fetch.function)
    text = "http://10.0.0.5/status says that http://localhost:3000 is down"
    assert (await outcome({"text": text}, approve=True, a_tool=send)).state == "done"


async def test_a_listed_private_address_and_an_approved_public_one_run():
    inside = "https://intranet.example/wiki"
    assert (await outcome({"url": inside}, inside, allow_private=["intranet.*"])).state == "done"
    assert (await outcome({"url": "https://b.example/x"}, approve=True)).state == "done"


async def test_a_tool_that_never_reaches_the_web_is_exempt():
    closed = tool(fetch.function, read_only=True, open_web=False)
    assert (await outcome({"url": "http://localhost/x"}, a_tool=closed)).state == "done"
