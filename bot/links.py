"""Finding the addresses in a call's arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

CLOSING = ".,;:!?)]}>'\""

_WEB = r"(?:https?|ftp|wss?):"
# Browsers and some clients take http:example.com for http://example.com. A file:/// has no host.
_SCHEME = rf"(?:{_WEB}(?=\S)|[a-z][a-z0-9+.-]{{0,30}}://(?!/))"
_LABEL = r"[\w-]{1,63}"
_DOTTED = rf"(?:{_LABEL}\.){{1,12}}[^\W\d_]{{2,24}}\.?"
_NUMERIC = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f]*:[0-9a-f:.]+\])"
_START = r"(?://)?(?:[^\s/@]{1,200}@)?"
_FILE_NAME = rf"(?:{_LABEL}\.){{1,12}}(?:[cm]?jsx?|tsx?|py|md|rs|sh|go|rb|java|txt|json|log)[:/]"

_WITH_SCHEME = re.compile(rf"{_SCHEME}\S+", re.I)
# What has no scheme counts by how much its parameter's name promises an address.
_ANYWHERE = re.compile(
    rf"www\.|(?!{_FILE_NAME}){_START}(?:{_DOTTED}|{_NUMERIC})(?::\d|/|\?\S)", re.I
)
_IF_A_PLACE = re.compile(rf"{_START}(?:{_DOTTED}|{_NUMERIC}|{_LABEL}:\d+)(?:$|[:/?#])", re.I)
_IF_A_URL = re.compile(rf"(?://)?(?:{_NUMERIC}|\w)", re.I)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")
_URL_WORDS = {"url", "uri", "href"}
_PLACE_WORDS = {"link", "host", "hostname", "domain", "site", "website", "endpoint", "server"}


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    in_prose: bool
    """A tool is less likely to fetch such a one."""
    leads: bool = False
    """Its argument starts with it."""

    @property
    def is_web(self) -> bool:
        return re.match(_WEB, self.url, re.I) is not None

    @property
    def host(self) -> str | None:
        """None if different clients could disagree about it."""
        url = self.url if re.match(f"{_SCHEME}|//", self.url, re.I) else f"//{self.url}"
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
    elif isinstance(value, str) and (words := value.split()):
        named = _is_named_address(name, words[0])
        if named or _WITH_SCHEME.match(words[0]) or _ANYWHERE.match(words[0]):
            # All of it, spaces too: a client would send what follows one along.
            yield Link(value.strip(), in_prose=len(words) > 1 and not named, leads=True)
            del words[0]
        for word in words:
            found = _WITH_SCHEME.search(word) if ":" in word else None
            bare = word.lstrip("([{<'\"")
            if found or _ANYWHERE.match(bare):
                yield Link((found[0] if found else bare).rstrip(CLOSING), in_prose=True)


def _is_named_address(name: str, start: str) -> bool:
    words = {word.lower().removesuffix("s") for word in _WORDS.findall(name)}
    if start.startswith("file:"):
        return False
    if words & _URL_WORDS:
        return _IF_A_URL.match(start) is not None
    return bool(words & _PLACE_WORDS and (_IF_A_PLACE.match(start) or _WITH_SCHEME.match(start)))
