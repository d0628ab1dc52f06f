"""A tool, whatever its source: a name, a schema and something to run."""

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from deskhand.bot.errors import ConfigError, ToolError
from deskhand.bot.text import one_line

Arguments = dict[str, Any]
Handler = Callable[[Arguments], Awaitable[Any]]

# The names that every provider accepts.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_MOST_PROBLEMS = 5


@dataclass(eq=False, kw_only=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """The JSON Schema of the arguments."""
    handler: Handler
    read_only: bool = False
    check: Handler | None = None
    """Raises `ToolError` when the arguments do not fit live data."""

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise ConfigError(
                f"The tool name {self.name!r} is one that models refuse; "
                "use at most 64 ASCII letters, digits, _ and -."
            )

    def pin(self, arguments: Arguments) -> Arguments:
        """Validate the arguments and fill in the defaults. Raises `ToolError`."""
        self._validate(arguments)
        filled = _with_defaults(self.parameters, arguments, self.parameters)
        # Some schemas give a default, often null, that their own types refuse.
        return filled if filled == arguments or self._validator.is_valid(filled) else arguments

    @cached_property
    def definition(self) -> str:
        """All that the model is told of this tool, for noticing a change."""
        return json.dumps([self.name, self.description, self.parameters])

    def _validate(self, arguments: Arguments) -> None:
        try:
            errors = list(islice(self._validator.iter_errors(arguments), _MOST_PROBLEMS))
        except (SchemaError, Unresolvable) as error:
            problem = one_line(str(error), 200)
            raise ToolError(
                f"{self.name} cannot be used: its schema is broken: {problem}"
            ) from None
        if errors:
            raise ToolError(f"Invalid arguments: {'; '.join(map(_describe, errors))}")

    @cached_property
    def _validator(self) -> Validator:
        dialect = validator_for(self.parameters, default=Draft202012Validator)
        dialect.check_schema(self.parameters)
        # An empty registry, so that a remote $ref is never fetched.
        return dialect(self.parameters, registry=Registry())


def _describe(error: ValidationError) -> str:
    # For an optional enum, the first branch names the allowed values; the union's message does not.
    cause = error.context[0] if error.context else error
    place = ".".join(map(str, cause.absolute_path))
    message = one_line(cause.message, 600)
    return f"{place}: {message}" if place else message


def _with_defaults(schema: Any, value: Any, root: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return value
    if reference := schema.get("$ref"):
        target = re.fullmatch(r"#/(\$defs|definitions)/([^/]+)", reference)
        schema = root.get(target[1], {}).get(target[2]) if target else None
        return _with_defaults(schema, value, root)
    if isinstance(value, list):
        return [_with_defaults(schema.get("items"), item, root) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    filled = {key: _with_defaults(properties.get(key), item, root) for key, item in value.items()}
    for key, declared in properties.items():
        if isinstance(declared, dict) and declared.get("default") is not None:
            filled.setdefault(key, declared["default"])
    return filled
