"""The demo's stand-in for a model. It picks tools by pattern; every figure comes from a tool."""

import re
from collections.abc import Generator
from typing import Any, get_args

from deskhand.bot import Use
from deskhand.cli.demo.shop import Warehouse

SUGGESTIONS = (
    "add 12345 and 67890, then multiply by 2",
    "how many kettles are in stock?",
    "restock 20 kettles in the south warehouse",
)

Steps = Generator[Use | list[Use], Any, str]

_NUMBER = r"(-?\d+(?:\.\d+)?)"


def script(question: str) -> Steps:
    text = question.lower().strip(" ?.!")
    if match := re.fullmatch(rf"add {_NUMBER} and {_NUMBER},? then multiply by {_NUMBER}", text):
        return (yield from _add_then_multiply(*match.groups()))
    if match := re.fullmatch(r"(?:what is |calculate )?([\d\s.+\-*/^()%]+)", text):
        result = yield Use("calculate", expression=match[1])
        return str(result) if result.is_error else f"{match[1]} = {result}"
    if match := re.fullmatch(r"how many (\w+?)s?(?: are in stock| do we have)?", text):
        return (yield from _count(match[1]))
    if match := re.fullmatch(r"restock (\d+) (\w+?)s?(?: in (?:the )?(\w+)(?: warehouse)?)?", text):
        return (yield from _restock(int(match[1]), match[2], match[3] or "east"))
    examples = "\n".join(f"- {suggestion}" for suggestion in SUGGESTIONS)
    return f"I am a script, and only understand arithmetic and requests like these:\n{examples}"


def _add_then_multiply(first: str, second: str, factor: str) -> Steps:
    total = yield Use("calculate", expression=f"{first} + {second}")
    if total.is_error:
        return str(total)
    product = yield Use("calculate", expression=f"{total} * {factor}")
    return f"The sum is {total}, and times {factor} that is {product}."


def _count(product: str) -> Steps:
    places = get_args(Warehouse)
    counts = yield [Use("check_stock", product=product, warehouse=place) for place in places]
    if counts[0].is_error:
        return str(counts[0])
    total = yield Use("calculate", expression=" + ".join(map(str, counts)))
    shares = ", ".join(f"{count} {place}" for count, place in zip(counts, places, strict=True))
    return f"There are {total} in stock: {shares}."


def _restock(units: int, product: str, warehouse: str) -> Steps:
    result = yield Use("restock", product=product, units=units, warehouse=warehouse)
    if result.is_error:
        return f"Nothing was changed. {result.text.removeprefix('Error: ')}"
    return f"Done. The {warehouse} warehouse now has {result.json()['in_stock']}."
