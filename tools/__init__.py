"""The built-in tools, written on the same public API as a user's own."""

from deskhand.tools.calculator import calculate

ALWAYS_ON = (calculate,)
