"""Keeping secret values out of whatever is logged, posted, stored or sent to the model."""

import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

_SECRET_NAME = re.compile(
    r"(?:^|[_-])(?:API)?(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASS|PAT|AUTHORIZATION)\d*$"
    r"|(?:^|_)(?:SECRET|PASSWORD|TOKEN|API_KEY)_(?!.*(?:FILE|PATH|DIR|URL|NAME|ID)$)",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
# Anything shorter is likely an ordinary word, and hiding it would garble honest text.
_SHORTEST = 8


def secrets_in(variables: Mapping[str, str]) -> set[str]:
    """The values of variables or headers that are named like secrets, and passwords in URLs."""
    found: set[str] = set()
    for name, value in variables.items():
        if _SECRET_NAME.search(name):
            found.add(value.removeprefix("Bearer ").removeprefix("Basic "))
        found.update(_URL_PASSWORD.findall(value))
    return found


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        spellings = {
            spelling
            for value in values
            if len(value) >= _SHORTEST
            for spelling in (value, json.dumps(value)[1:-1], quote(value, safe=""))
        }
        # Longest first, so that a secret that contains another is hidden whole.
        self._spellings = sorted(spellings, key=len, reverse=True)

    def redact(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, "[secret]")
        return text
