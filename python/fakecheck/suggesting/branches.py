"""Joins expressions that are each right for some calls into one, with conditions."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fakecheck.suggesting.table import Rows
from fakecheck.suggesting.vocabulary import Condition

_MOST_DEPTH = 5
_MOST_LEAVES = 8


class Candidate(NamedTuple):
    source: str
    right: Rows


class Tree(NamedTuple):
    """An expression, or with `then` and `otherwise` a condition. It is `right` for these of its rows."""

    source: str
    right: Rows
    then: "Tree | None" = None
    otherwise: "Tree | None" = None

    def leaves(self) -> list[str]:
        return self.then.leaves() + self.otherwise.leaves() if self.then and self.otherwise else [self.source]

    def outline(self) -> tuple[object, ...]:
        return (
            (self.source, self.then.outline(), self.otherwise.outline())
            if self.then and self.otherwise
            else (self.source,)
        )

    def mapped(self, change: Callable[[str], str]) -> "Tree":
        """With each leaf changed."""
        if not self.then or not self.otherwise:
            return self._replace(source=change(self.source))
        return self._replace(then=self.then.mapped(change), otherwise=self.otherwise.mapped(change))

    def expression(self) -> str:
        if not self.then or not self.otherwise:
            return self.source
        then = f"({self.then.expression()})" if self.then.then else self.then.expression()
        return f"{then} if {self.source} else {self.otherwise.expression()}"

    def statements(self, make: Callable[[str], str]) -> list[str]:
        """`make` turns a leaf into a statement."""
        if not self.then or not self.otherwise:
            return [make(self.source)]
        rest = self.otherwise.statements(make)
        tail = ["el" + rest[0], *rest[1:]] if self.otherwise.then else ["else:", "    " + rest[0]]
        return [f"if {self.source}:", *("    " + line for line in self.then.statements(make)), *tail]


def _best(candidates: list[Candidate], rows: Rows) -> Candidate:
    return max(candidates, key=lambda each: (each.right & rows).bit_count())


def _disorder(some: int, others: int) -> float:
    return sum(count * math.log((some + others) / count) for count in (some, others) if count)


def _joined(condition: Condition, then: Tree, otherwise: Tree) -> Tree:
    source, right = condition.source, then.right | otherwise.right
    if then.outline() == otherwise.outline():
        return then._replace(right=right)
    if len(then.leaves()) > len(otherwise.leaves()):
        source, then, otherwise = condition.opposite, otherwise, then
    if otherwise.then and otherwise.otherwise and otherwise.then.outline() == then.outline():
        return Tree(f"{source} or {otherwise.source}", right, then, otherwise.otherwise)
    return Tree(source, right, then, otherwise)


def _split(candidates: list[Candidate], conditions: list[Condition], rows: Rows) -> Condition | None:
    usable = [each for each in conditions if not rows & ~each.defined and each.holds & rows not in (0, rows)]
    rights = [each.right for each in candidates]
    for each in usable:
        if all(any(not side & ~right for right in rights) for side in (rows & each.holds, rows & ~each.holds)):
            return each
    first = _best(candidates, rows)
    wrong = rows & ~first.right
    second = _best(candidates, wrong)
    needed = rows & first.right & ~second.right if second.right & wrong else rows & first.right

    def disorder(each: Condition) -> float:
        sides = (each.holds, ~each.holds)
        return sum(_disorder((wrong & side).bit_count(), (needed & side).bit_count()) for side in sides)

    return min(usable, key=lambda each: round(disorder(each), 6), default=None)


def _grown(candidates: list[Candidate], conditions: list[Condition], rows: Rows, depth: int) -> Tree:
    best = _best(candidates, rows)
    leaf = Tree(best.source, best.right & rows)
    possible = rows & ~leaf.right and any(each.right & rows & ~leaf.right for each in candidates)
    if not possible or depth == 0 or not (condition := _split(candidates, conditions, rows)):
        return leaf
    sides = [_grown(candidates, conditions, rows & side, depth - 1) for side in (condition.holds, ~condition.holds)]
    tree = _joined(condition, *sides)
    return tree if tree.right.bit_count() > leaf.right.bit_count() else leaf


def tree_for(
    candidates: list[Candidate], groups: Iterable[Callable[[], list[Condition]]], rows: Rows, usual: Rows
) -> Tree:
    """The smallest that is right for all `rows`, or failing that the best, with the `usual` rows counting most.

    `groups` has conditions, from the plainest kind on, each computed only if those before it don't suffice.
    """
    useful: dict[Rows, Candidate] = {}
    for each in candidates:
        useful.setdefault(each.right & rows, each)
    candidates = list(useful.values())
    trees = [_grown(candidates, [], rows, 0)]
    conditions: list[Condition] = []
    for group in groups:
        if any(tree.right == rows and len(tree.leaves()) <= 2 for tree in trees):
            break
        conditions = conditions + group()
        trees.append(_grown(candidates, conditions, rows, _MOST_DEPTH))
        if trees[-1].right != rows or len(trees[-1].leaves()) > _MOST_LEAVES:
            trees += [_grown(candidates, conditions, rows, 2), _grown(candidates, conditions, rows & usual, 3)]

    def merit(tree: Tree) -> tuple[bool, bool, int]:
        leaves = len(tree.leaves())
        is_exact = tree.right == rows and leaves <= _MOST_LEAVES
        score = tree.right.bit_count() + 3 * (tree.right & usual).bit_count() - 4 * leaves
        return is_exact, not rows & usual & ~tree.right and leaves <= _MOST_LEAVES, score

    return max(trees, key=merit)
