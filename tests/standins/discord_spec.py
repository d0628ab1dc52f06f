"""Checks recorded requests against Discord's OpenAPI description."""

import json
import re
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match


def violations(calls, openapi_path):
    spec = json.loads(Path(openapi_path).read_text(encoding="utf-8"))
    # The description gives ids as strings, but discord.py sends some as numbers.
    spec["components"]["schemas"]["SnowflakeType"]["type"] = ["string", "integer"]
    # Fewest parameters first, so that /users/@me wins over /users/{user_id}.
    routes = [
        (re.compile(re.sub(r"\{\w+\}", "[^/]+", template)), spec["paths"][template])
        for template in sorted(spec["paths"], key=lambda template: template.count("{"))
    ]
    found = []
    for method, path, body in calls:
        operations = next((item for pattern, item in routes if pattern.fullmatch(path)), {})
        if problem := _problem(spec, operations.get(method.lower()), body):
            found.append(f"{method} {path}: {problem}")
    return found


def _problem(spec, operation, body):
    if operation is None:
        return "no such operation"
    expected = operation.get("requestBody", {})
    if body is None:
        return "the body is missing" if expected.get("required") else None
    if "application/json" not in expected.get("content", {}):
        return "takes no JSON body"
    schema = expected["content"]["application/json"]["schema"] | {"components": spec["components"]}
    error = best_match(Draft202012Validator(schema).iter_errors(body))
    return error and f"{error.json_path}: {error.message[:300]}"
