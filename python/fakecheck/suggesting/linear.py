"""Sums of products, floored by a divisor as a window's count is, found by regression."""

import itertools
import re
from collections.abc import Iterator

import torch

_MOST_TERMS = 8


def grouped(source: str, operators: str = "+-*/%") -> str:
    """In parentheses if it has one of `operators` outside any."""
    bare = source
    while (inner := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", bare)) != bare:
        bare = inner
    return f"({source})" if any(operator in bare for operator in operators) else source


def sum_of(terms: list[tuple[int, str]], constant: int) -> str:
    parts = []
    for times, source in sorted([*terms, (constant, "")], key=lambda term: term[0] < 0 and bool(term[1])):
        if times:
            text = source if times == 1 else grouped(source, "+-")
            product = f"{text} * {abs(times)}" if source and abs(times) != 1 else text or str(abs(times))
            parts.append((not source and any(each > 0 for each, _ in terms), f"{'-' if times < 0 else '+'} {product}"))
    text = " ".join(part for _, part in sorted(parts, key=lambda part: part[0]))
    return "-" + text[2:] if text.startswith("-") else text[2:] or "0"


def _selections(terms: torch.Tensor, goal: torch.Tensor) -> Iterator[list[int]]:
    """Ever more columns, each the one that explains most of what is left. The first is always among them."""
    chosen, best = [], 0
    sizes = terms.norm(dim=0)
    for _ in range(_MOST_TERMS + 1):
        chosen.append(best)
        unit = terms[:, best] / terms[:, best].norm()
        goal = goal - unit * (unit @ goal)
        terms = terms - unit[:, None] * (unit @ terms)
        yield chosen
        norms = terms.norm(dim=0)
        gains = torch.where(norms > 1e-9 * sizes, (goal @ terms).abs() / norms, -1.0)
        if gains.max() <= 1e-9:
            return
        best = int((gains >= gains.max() * (1 - 1e-9)).nonzero()[0])


def floored_sums(target: list[int], atoms: dict[str, list[int]], divisors: list[str]) -> Iterator[str]:
    """Expressions `(sum + constant) // divisor` that are right in each row given."""
    if not atoms:
        return
    pairs = list(itertools.combinations_with_replacement(range(len(atoms)), 2))
    names = list(atoms)
    names = ["", *names, *(f"{names[a]} * {names[b]}" for a, b in pairs)]
    plain = torch.tensor(list(atoms.values()), dtype=torch.int64, device="cpu").T
    left, right = (list(side) for side in zip(*pairs, strict=True))
    terms = torch.cat([torch.ones_like(plain[:, :1]), plain, plain[:, left] * plain[:, right]], dim=1)
    wanted = plain.new_tensor(target)
    for divisor in divisors:
        by = plain.new_tensor(atoms[divisor] if divisor in atoms else [int(divisor)] * len(target))
        middle = (wanted * by).double() + (by - 1) / 2
        # Rounding down costs each row up to `by`, and a few huge rows must not decide alone.
        weights = 1 / (by + middle.abs() / 64)
        weighted, goal = terms * weights[:, None], middle * weights
        for chosen in _selections(weighted, goal):
            slopes = torch.linalg.lstsq(weighted[:, chosen], goal[:, None]).solution[1:, 0].round().long()
            rest = wanted * by - (terms[:, chosen[1:]] * slopes).sum(1)
            lowest, highest = int(rest.max()), int((rest + by - 1).min())
            if lowest <= highest and slopes.any():
                used = {names[term]: slope for term, slope in sorted(zip(chosen[1:], slopes.tolist(), strict=True))}
                yield _text(used, min(max(0, lowest), highest), divisor)
                break


def _text(slopes: dict[str, int], constant: int, divisor: str) -> str:
    whole = slopes.pop(divisor, 0)
    text = sum_of([(slope, name) for name, slope in slopes.items()], constant)
    return text if divisor == "1" else sum_of([(1, f"{grouped(text, '+-')} // {divisor}")], whole)
