"""The `deskhand` command. Nothing heavy is imported until a command runs."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path

DEFAULT_CONFIG = Path("deskhand.toml")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    import asyncio

    from deskhand.bot.errors import DeskhandError
    from deskhand.cli import logs

    command = importlib.import_module(f"deskhand.cli.commands.{arguments.command}")
    try:
        status: int = asyncio.run(command.run(arguments))
    except DeskhandError as error:
        print(f"deskhand: {logs.redacted(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deskhand",
        description="A Slack and Discord bot that works with tools, and asks before it writes.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, summary: str, config: Path | None = DEFAULT_CONFIG
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        default = f"default: ./{config}" if config else "try these settings instead of the samples"
        command.add_argument("--config", type=Path, default=config, metavar="FILE", help=default)
        return command

    demo = add("demo", "Try Deskhand on sample data, with no account or key", config=None)
    add("serve", "Run the bot on every configured platform")
    ask = add("ask", "Make one request: the answer goes to stdout, the steps to stderr")
    ask.add_argument("text", metavar="TEXT")
    ask.add_argument("--thread", metavar="NAME", help="share memory with requests of this name")
    add("tools", "List the tools")
    call = add("call", "Run one tool without a model, and print its result as JSON")
    call.add_argument("tool", metavar="TOOL")
    call.add_argument("json", metavar="JSON", nargs="?", default="{}", help="its arguments")
    for command in (demo, ask, call):
        command.add_argument("--yes", action="store_true", help="approve writes without asking")
    return parser
