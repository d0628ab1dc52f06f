"""Loading the tools in a user's Python file."""

import sys
import traceback
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from itertools import count
from pathlib import Path

from deskhand.bot import Tool
from deskhand.bot.errors import ConfigError
from deskhand.bot.text import one_line

_numbers = count()


def load(path: Path) -> list[Tool]:
    if not path.is_file():
        raise ConfigError(f"tools.python: {path} is not a file; create it, or correct the path.")
    # Under a name of its own, so that a file called email.py replaces no library.
    loader = SourceFileLoader(f"deskhand_user_tools_{next(_numbers)}", str(path))
    spec = spec_from_loader(loader.name, loader)
    assert spec is not None
    module = sys.modules[loader.name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{_place(path, error)}: {one_line(_problem(error), 400)}") from None
    tools = [value for value in vars(module).values() if isinstance(value, Tool)]
    if not tools:
        raise ConfigError(f"tools.python: {path} has no tools; put @tool above a function in it.")
    return tools


def _place(path: Path, error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    return f"{path}, line {lines[-1]}" if lines else str(path)


def _problem(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"{error}; install it in the environment that Deskhand runs in."
    return str(error) if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
