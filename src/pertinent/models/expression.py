"""The text of a formula, turned into a list of steps without ever being run as code."""

import ast
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from pertinent.core.errors import InputError, unknown
from pertinent.models.operations import FUNCTIONS, OPERATORS, SHAPES

MOST_CHARACTERS = 50_000
_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_LAMBDA = "_lambda_"  # a keyword to Python, but an ordinary name to a physicist


class Step(NamedTuple):
    """An operation on earlier steps; or, without `inputs`, a name or a number."""

    what: str | float
    inputs: tuple[int, ...] = ()


class Expression(NamedTuple):
    """Steps in the order of evaluation, of which the last is the result."""

    steps: tuple[Step, ...]

    @property
    def names(self) -> list[str]:
        """The names, in the order in which they are first written."""
        return [s.what for s in self.steps if not s.inputs and isinstance(s.what, str)]


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    """Read a formula, which may start with definitions: ``k = sqrt(x); a * k``."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Write so large a model as a Python function."
        )
    builder = _Builder(text)
    result = builder.program(text, {}, internal=False)
    return Expression(_needed(list(builder.steps), result))


def _needed(steps: list[Step], result: int) -> tuple[Step, ...]:
    used = {result}
    for index in range(result, -1, -1):
        if index in used:
            used.update(steps[index].inputs)
    place = {old: new for new, old in enumerate(sorted(used))}
    return tuple(Step(steps[old].what, tuple(place[i] for i in steps[old].inputs)) for old in place)


class _Builder:
    def __init__(self, text: str) -> None:
        self.steps: dict[Step, int] = {}
        self._shown = repr(text if len(text) < 80 else text[:77] + "...")

    def _add(self, what: str | float, *inputs: int) -> int:
        return self.steps.setdefault(Step(what, inputs), len(self.steps))

    def _refuse(self, reason: str) -> InputError:
        return InputError(f"The formula {self._shown} cannot be read: {reason}.")

    def program(self, text: str, given: Mapping[str, int], internal: bool) -> int:
        if re.search(r"""["'#\\]|(?<![\w.])[\d.]+(?![eE][-+]?\d)[^\W\d_]""", text):
            raise self._refuse("write only numbers, names and arithmetic, with * in every product")
        source = re.sub(r"\blambda\b", _LAMBDA, " ".join(text.split()))
        try:
            statements = ast.parse(source.replace("^", "**").replace("−", "-")).body
        except SyntaxError as error:
            near = (error.text or "")[max((error.offset or 1) - 8, 0) :][:20].strip()
            hint = "; write * in every product" * bool(re.search(r"[\w)] \w|\)\w", source))
            raise self._refuse(f"{error.msg}, near {near!r}{hint}") from None
        except (RecursionError, MemoryError, ValueError):
            raise self._refuse(
                "it is nested too deeply; use definitions, as in 'u = ...;'"
            ) from None
        if not statements:
            raise self._refuse("it is empty")
        defined = dict(given)
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    result = defined[name] = self._expression(value, defined, internal)
                case ast.Expr(value=value) if statement is statements[-1]:
                    result = self._expression(value, defined, internal)
                case _:
                    raise self._refuse(
                        "only definitions, as in 'u = x / b;', may precede the result"
                    )
        return result

    def _expression(self, root: ast.expr, defined: Mapping[str, int], internal: bool) -> int:
        # A sum of a thousand terms is a tree as deep, so this does not recurse.
        order, pending = [], [root]
        while pending:
            order.append(pending.pop())
            pending += _operands(order[-1])
        done: dict[ast.expr, int] = {}
        for node in reversed(order):
            inputs = [done[operand] for operand in _operands(node)]
            done[node] = self._node(node, inputs, defined, internal)
        return done[root]

    def _node(
        self, node: ast.expr, inputs: list[int], defined: Mapping[str, int], internal: bool
    ) -> int:
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                if number > 1e308:
                    raise self._refuse("a number is too large")
                return self._add(float(number))
            case ast.Name(id=name):
                if name in defined:
                    return defined[name]
                return self._add(math.pi if name == "pi" else name.replace(_LAMBDA, "lambda"))
            case ast.UnaryOp(op=ast.UAdd()):
                return inputs[0]
            case ast.UnaryOp(op=ast.USub()):
                return self._add("negative", *inputs)
            case ast.BinOp(op=ast.Pow(), right=ast.Constant(value=2)):
                return self._add("square", inputs[0])
            case ast.BinOp(op=operator) if type(operator) in _SYMBOLS:
                return self._add(_SYMBOLS[type(operator)], *inputs)
            case ast.Compare(ops=tests) if all(type(test) in _SYMBOLS for test in tests):
                result = self._add(_SYMBOLS[type(tests[0])], *inputs[:2])
                for at, test in enumerate(tests[1:], 1):
                    result = self._add(
                        "*", result, self._add(_SYMBOLS[type(test)], *inputs[at : at + 2])
                    )
                return result
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name if internal else name.lower(), inputs, internal)
        raise self._refuse(
            f"{ast.unparse(node)[:40]!r} is not allowed. Use numbers, names, + - * / **, "
            "comparisons, and functions by their plain names, such as exp(x)"
        )

    def _call(self, name: str, inputs: list[int], internal: bool) -> int:
        operations = FUNCTIONS | OPERATORS if internal else FUNCTIONS
        if name not in operations and name not in SHAPES:
            raise self._refuse(str(unknown("function", name, [*FUNCTIONS, *SHAPES])).rstrip("."))
        count = len(SHAPES[name][0] if name in SHAPES else operations[name].slopes)
        if len(inputs) != count:
            raise self._refuse(f"{name} takes {count} arguments, not {len(inputs)}")
        if name not in SHAPES:
            return self._add(name, *inputs)
        arguments, body = SHAPES[name]
        return self.program(body, dict(zip(arguments, inputs, strict=True)), internal=True)


def _operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp():
            return [node.left, node.right]
        case ast.UnaryOp():
            return [node.operand]
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.Call():
            return node.args
    return []
