"""Working out an expression's plain arithmetic as fractions, so that 100.1 - 100 is 0.1."""

import ast
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
# This runs outside the sandbox, so anything larger is left to the sandbox.
_MOST_BITS = 1000


def folded(tree: ast.Expression) -> tuple[str, bool]:
    """The expression with each part that is only numbers replaced, and whether that was all."""
    values: dict[ast.AST, Fraction] = {}
    # Children come before their parents.
    for node in reversed(list(ast.walk(tree))):
        if (value := _value(node, values)) is not None and _bits(value) <= _MOST_BITS:
            values[node] = value

    class Fold(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return _literal(values[node]) if node in values else self.generic_visit(node)

    is_exact = tree.body in values
    return ast.unparse(Fold().visit(tree)), is_exact


def _value(node: ast.AST, known: dict[ast.AST, Fraction]) -> Fraction | None:
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return Fraction(repr(number)) if abs(number) < 2**_MOST_BITS else None
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS and operand in known:
            return Fraction(_OPERATORS[type(op)](known[operand]))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS and {left, right} <= known.keys():
            a, b = known[left], known[right]
            if isinstance(op, ast.Pow) and (b.denominator > 1 or abs(b) * _bits(a) > _MOST_BITS):
                return None
            try:
                return Fraction(_OPERATORS[type(op)](a, b))
            except ZeroDivisionError:
                return None
    return None


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _literal(value: Fraction) -> ast.expr:
    size = ast.Constant(abs(value.numerator if value.denominator == 1 else float(value)))
    return ast.UnaryOp(ast.USub(), size) if value < 0 else size
