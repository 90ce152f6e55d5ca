"""This module parses the formulas of derived tags and `running` rules."""

import ast
import functools
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from agent.config.formula_language import (
    ARITHMETIC_FUNCTIONS,
    OPERATORS,
    REDUNDANCY_FUNCTIONS,
    TIME_FUNCTIONS,
    TimeFunctions,
    function_name,
)
from agent.config.tags import Tag
from agent.config.values import Duration
from agent.records import Array

if TYPE_CHECKING:
    from agent.config.formula_evaluator import FormulaEvaluator

MAX_LENGTH = 1000  # characters
MAX_DEPTH = 200  # simpleeval recurses, with up to three of Python's 1,000 frames for each level
MAX_LOOK_BACK = 1440  # bins

_QUOTED_NAME = re.compile(r"`([^`]+)`")
_SYNTAX = (ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, *OPERATORS)
_TOO_DEEP = f"it chains or nests {MAX_DEPTH} operations or more. Split it into several derived tags"
_HINT = (
    "Use tags, numbers, + - * / **, comparisons, and, or, not, x if c else y, the functions abs, sqrt, log, exp, min, "
    "max, median and coalesce, and mean, std and delay with a time, as in mean(feed, '30min'). "
    "Put `backquotes` around a tag whose name has spaces or dots"
)


class Formula:
    """A formula is a parsed expression over tags. Text that is not one raises ValueError, with a hint."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH} characters. Split it into several derived tags")
        self.text = text
        # A name in backquotes is replaced by an identifier, so that Python can parse the rest.
        quoted = {name: f"_quoted{index}" for index, name in enumerate(_QUOTED_NAME.findall(text))}
        expression = _QUOTED_NAME.sub(lambda match: quoted[match[1]], text).strip()
        try:
            self._tree = ast.parse(expression, mode="eval").body
        except (SyntaxError, ValueError):
            raise ValueError(f'"{text}" is not a formula. {_HINT}') from None
        except (MemoryError, RecursionError):  # these are how Python's parser says that its own stack is full
            raise ValueError(_TOO_DEEP) from None
        if _depth(self._tree) > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        nodes = list(ast.walk(self._tree))
        written_spans = {node: span for node in nodes if isinstance(node, ast.Call) and (span := _span_of(node))}
        if not all(node in written_spans.values() or _is_allowed(node) for node in nodes):
            raise ValueError(f'"{text}" does more than a formula may. {_HINT}')
        self._spans: dict[ast.Call, float] = {call: Duration.parse(span.value) for call, span in written_spans.items()}
        self.spans = [(function_name(call), seconds) for call, seconds in self._spans.items()]
        # A formula that is more than arithmetic can have a value where one of its tags has a gap.
        self.is_arithmetic = not any(map(_passes_over_gaps, nodes))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        unquoted = {symbol: name for name, symbol in quoted.items()}
        symbols = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
        self._tag_of = {symbol: unquoted.get(symbol, symbol) for symbol in symbols}
        self.tags = tuple(self._tag_of.values())
        if not self.tags:
            raise ValueError(f'"{text}" names no tag. {_HINT}')

    def __call__(self, columns: Mapping[str, Array], timeline: TimeFunctions | None = None) -> Array:
        """Evaluate it for each row. True is 1, and a division by zero gives a gap. `spans` need the rows' timeline."""
        return self._evaluator({symbol: columns[tag] for symbol, tag in self._tag_of.items()}, timeline)

    def look_back(self, of_tags: Mapping[str, float], slack: float = 0) -> float:
        """Return the seconds of past that a value rests on, given those of other formulas. Each span gains `slack`."""

        def of_node(node: ast.AST) -> float:
            if isinstance(node, ast.Name):
                return of_tags.get(self._tag_of.get(node.id, ""), 0.0)
            if isinstance(node, ast.Call):
                own = self._spans[node] + slack if node in self._spans else 0.0
                return own + max(map(of_node, node.args))
            return max(map(of_node, ast.iter_child_nodes(node)), default=0.0)

        return of_node(self._tree)

    @functools.cached_property
    def _evaluator(self) -> "FormulaEvaluator":
        """Build the evaluator. NumPy is imported only now."""
        from agent.config.formula_evaluator import FormulaEvaluator

        return FormulaEvaluator(self._tree, self._spans)


def with_formula_inputs(names: Iterable[str], tags: Mapping[str, Tag]) -> set[str]:
    """Return these names, and those of all tags that their formulas use, directly or through other formulas."""
    needed = set(names)
    for name, tag in reversed(list(tags.items())):
        if tag.formula and name in needed:
            needed.update(Formula(tag.formula).tags)
    return needed


def formulas_of(tags: Mapping[str, Tag]) -> dict[str, Formula]:
    """Parse the formula of each of these tags that has one."""
    return {name: Formula(tag.formula) for name, tag in tags.items() if tag.formula}


def look_backs(formulas: Mapping[str, Formula], width: float) -> dict[str, float]:
    """Return the seconds of earlier bins that are enough to work out each formula, given in the config's order."""
    seconds: dict[str, float] = {}
    for name, formula in formulas.items():
        # A span may be rounded up by half a bin, and `delay` may take a bin that is one older than that.
        seconds[name] = formula.look_back(seconds, slack=2 * width)
    return seconds


def _depth(tree: ast.expr) -> int:
    """Count the levels of an expression, without recursion."""
    depth = 0
    level = [tree]
    while level:
        depth += 1
        level = [child for node in level for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return depth


def _span_of(call: ast.Call) -> ast.Constant | None:
    """Return the quoted time in a well-formed call of a function over a time."""
    if function_name(call) not in TIME_FUNCTIONS or len(call.args) != 2:
        return None
    span = call.args[1]
    return span if isinstance(span, ast.Constant) and isinstance(span.value, str) else None


def _passes_over_gaps(node: ast.AST) -> bool:
    return isinstance(node, ast.IfExp) or function_name(node) in (*REDUNDANCY_FUNCTIONS, *TIME_FUNCTIONS)


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        name = function_name(node)
        if name in ARITHMETIC_FUNCTIONS:
            return len(node.args) == ARITHMETIC_FUNCTIONS[name][1]
        if name in REDUNDANCY_FUNCTIONS:
            return len(node.args) >= 2
        return _span_of(node) is not None
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float) and abs(node.value) < 1e300
    return isinstance(node, _SYNTAX)
