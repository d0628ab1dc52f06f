"""Whose approval a call needs."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand.bot.journal.calls import Vote
from deskhand.bot.options import ApprovalRule, Options, matches
from deskhand.bot.request import Person
from deskhand.bot.run import Run
from deskhand.bot.text import digest

_DEFAULT = ApprovalRule(tools=["*"])


@dataclass(frozen=True, slots=True)
class Panel:
    """One rule as it applies to one request."""

    seats: frozenset[str]
    """The people and groups whose approval counts."""
    quorum: int
    barred: str | None

    def counts(self, person: str, groups: Iterable[str]) -> bool:
        return person != self.barred and not self.seats.isdisjoint([person, *groups])

    def missing(self, approvals: Iterable[Vote]) -> int:
        given = {vote.person for vote in approvals if self.counts(vote.person, vote.groups)}
        return max(self.quorum - len(given), 0)


@dataclass(frozen=True, slots=True)
class Requirement:
    panels: tuple[Panel, ...]
    """Each must be satisfied."""
    expiry: int
    is_default: bool
    """The asker or an admin decides alone."""

    def counts(self, person: Person) -> bool:
        return any(panel.counts(person.id, person.groups) for panel in self.panels)

    def missing(self, approvals: list[Vote]) -> int:
        """The fewest further approvals that could satisfy every panel."""
        return max(panel.missing(approvals) for panel in self.panels)


def terms(options: Options) -> str:
    """Changes whenever the settings that decide who approves do."""
    return digest(repr((options.approvals, options.admins)))


def is_guarded(options: Options, tool: str) -> bool:
    """Whether a rule names the tool. If one does anywhere, it needs approval everywhere."""
    return any(matches(tool, rule.tools) for rule in options.approvals)


def requirement(options: Options, run: Run, tool: str) -> Requirement:
    rules = _rules_for(options, tool, run.channel) or [_DEFAULT]
    # Beside a stricter rule, "the asker or an admin" would only add a click.
    strict = [rule for rule in rules if _is_strict(rule)]
    panels = tuple(panel(options, rule, run.origin, run.asker) for rule in strict or [_DEFAULT])
    return Requirement(panels, min(rule.expiry for rule in rules), is_default=not strict)


def panel(options: Options, rule: ApprovalRule, platform: str, asker: str) -> Panel:
    # One person's accounts on two platforms cannot be told apart from two people's, so only the
    # platform of the request has a say.
    seats = rule.approvers or [*options.admins, asker]
    return Panel(
        frozenset(seat for seat in seats if seat.startswith(f"{platform}:")),
        rule.quorum,
        barred=asker if rule.self_approval is False else None,
    )


def _rules_for(options: Options, tool: str, channel: str) -> list[ApprovalRule]:
    rules = [rule for rule in options.approvals if matches(tool, rule.tools)]
    here = [rule for rule in rules if rule.channels is None or channel in rule.channels]
    if any(rule.self_approval for rule in here):
        return here
    # The other channels' rules follow the tool, unless this channel has approvers of its own.
    if not any(rule.channels and _is_strict(rule) for rule in here):
        return rules
    if any(rule.self_approval is False for rule in rules):
        return [rule.model_copy(update={"self_approval": False}) for rule in here]
    return here


def _is_strict(rule: ApprovalRule) -> bool:
    return bool(rule.approvers) or rule.quorum > 1 or rule.self_approval is False
