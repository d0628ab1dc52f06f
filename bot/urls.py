"""The addresses in a call's arguments: who wrote them, and where they lead."""

import asyncio
import ipaddress
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from deskhand.bot.errors import ToolError
from deskhand.bot.options import Web, matches

# Browsers and some clients take http:example.com for http://example.com.
_SCHEME = r"(?:[a-z][a-z0-9+.-]{0,30}://|(?:https?|ftp|wss?):(?=\S))"
_IN_PROSE = re.compile(rf"{_SCHEME}\S+", re.IGNORECASE)
_STARTS_AS_ONE = re.compile(
    rf"{_SCHEME}|//\S|www\.|(?:[\w-]{{1,63}}\.){{1,12}}(?:[a-z]{{2,24}}|\d+)(?::\d+)?/"
    r"(?<![\d.]/)|\d+(?:\.\d+){3}[:/]|(?:[\w-]{1,63}\.){1,12}[a-z]{2,24}\?\S",
    re.IGNORECASE,
)
_ADDRESS_PARAMETER = re.compile(
    r"(?:url|uri|href|link|host|hostname|domain|site|endpoint)s?$", re.I
)
_CLOSING = ".,;:!?)]}>'\""
_URL_CHARACTER = r"[A-Za-z0-9\-._~:/?#\[\]@!$&'()*+,;=%]"
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    is_whole_argument: bool
    """If not, it stands in prose, which a tool is less likely to fetch."""

    @property
    def host(self) -> str | None:
        """None if different clients could disagree about it."""
        url = self.url if re.match(f"{_SCHEME}|//", self.url, re.IGNORECASE) else f"//{self.url}"
        try:
            parts = urlsplit(url)
        except ValueError:
            return None
        if re.search(r"[\\\s]", parts.netloc) or unquote(parts.hostname or "") != parts.hostname:
            return None
        return parts.hostname.rstrip(".")


def links_in(value: Any, name: str = "") -> Iterator[Link]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from links_in(key)
            yield from links_in(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from links_in(item, name)
    elif isinstance(value, str):
        text = value.strip()
        named = _ADDRESS_PARAMETER.search(name) and ("." in text or text.startswith("localhost"))
        # All of it, spaces too: a client would send what follows one along.
        if named or _STARTS_AS_ONE.match(text):
            yield Link(text, is_whole_argument=bool(named) or len(text.split()) == 1)
            text = "".join(text.split(maxsplit=1)[1:])
        yield from (Link(url.rstrip(_CLOSING), False) for url in _IN_PROSE.findall(text))


def composed(links: Sequence[Link], written: Sequence[str], web: Web) -> Link | None:
    """The first link that could carry data out: no person wrote it, and its host is not listed."""
    for link in links:
        listed = link.host is not None and matches(link.host, web.allow_hosts)
        if not listed and not any(_stands_in(text, link.url) for text in written):
            return link
    return None


async def refuse_private(links: Sequence[Link], web: Web, resolve: bool) -> None:
    """Resolve only what may be contacted: a lookup sends the name to its owner's server."""
    for link in links:
        if not link.is_whole_argument or matches(link.host or "", web.allow_private):
            continue
        if link.host is None:
            raise ToolError(f"It is not clear which host {link.url[:200]!r} names.")
        addresses = await _addresses(link.host) if resolve else [link.host]
        if any(map(_is_private, [link.host, *addresses])):
            raise ToolError(
                f"{link.host} is a private address; an admin can list it under web.allow_private."
            )


def _stands_in(text: str, url: str) -> bool:
    """Whether the text has the whole address. A person may leave off its scheme or last slash."""
    bare = re.sub(r"^https?://", "", url).removesuffix("/")
    if not bare or bare not in text:
        return False
    start = r"(?:(?<=://)|(?<![\w./@=-]))"
    end = rf"/?[{re.escape(_CLOSING)}*]*(?!{_URL_CHARACTER})"
    return re.search(f"{start}{re.escape(bare)}{end}", text, re.ASCII) is not None


async def _addresses(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None)
    except (OSError, UnicodeError):
        return []  # The tool will find that out, or reach it through a proxy.
    return [str(entry[4][0]) for entry in found]


def _is_private(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    if isinstance(address, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or wrapped or address
    return not address.is_global or address.is_multicast
