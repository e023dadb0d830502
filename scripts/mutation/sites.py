"""Finds the places where a file of rules can be mutated, and puts a switch of switches.h at each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

COMMENT_OR_TEXT = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"', re.DOTALL)
# What the compiler works out can't be switched, and a loop that overruns its end shows nothing about the samples.
LEFT_ALONE = re.compile(r"\bconstexpr\b[^;{]*|\bcase [^\n]*|\bfor \([^\n]*;[^\n]*;|^(?:const|template) [^\n]*", re.M)
COMPARISONS = {
    "<": ("less", "less_equal"),
    "<=": ("less_equal", "less"),
    ">": ("greater", "greater_equal"),
    ">=": ("greater_equal", "greater"),
}
OTHER_DTYPE = {"Long": "Int", "Int": "Long", "Float": "Double", "Double": "Float", "Bool": "Byte", "Byte": "Bool"}
PREAMBLE = """#pragma clang diagnostic ignored "-Weverything"
#include "scripts/mutation/switches.h"
"""

Edit = tuple[int, int, str]  # from, to, and the new text, in which @ is the site's number


@dataclass(frozen=True)
class Site:
    kind: str
    change: str
    edits: tuple[Edit, ...]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def _arguments(code: str, start: int) -> list[tuple[int, int]]:
    """Where each argument starts and ends, for a call whose first starts at `start`."""
    spans, depth = [], 0
    for at in range(start, len(code)):
        if depth == 0 and code[at] in ",)":
            spans.append((start, at))
            start = at + 1
            if code[at] == ")":
                break
        else:
            depth += (code[at] in "([{") - (code[at] in ")]}")
    return spans


def _around(start: int, end: int, before: str, after: str) -> tuple[Edit, ...]:
    return (start, start, before), (end, end, after)


def _picked(kind: str, start: int, usual: str, changed: str) -> Site:
    return Site(kind, f"{usual} is {changed}", ((start, start + len(usual), f"mutant::pick(@, {usual}, {changed})"),))


def _checks(code: str) -> Iterator[Site]:
    for match in re.finditer(r"(?:[;{})]|\belse)\s+(require\w*)\(", code):
        end = _arguments(code, match.end())[-1][1] + 1
        if code[end] == ";":
            yield Site(
                "check", f"{match[1]} is dropped", _around(match.start(1), end, "mutant::check(@, [&] { ", "; })")
            )


def _bounds(code: str) -> Iterator[Site]:
    for match in re.finditer(r"(?<= )[<>]=?(?=\s)", code):
        usual, changed = COMPARISONS[match[0]]
        switch = f"<< mutant::Bound<std::{usual}<>, std::{changed}<>>{{@}} <"
        yield Site("bound", f"{usual} is {changed}", ((*match.span(), switch),))
    for match in re.finditer(r"\.sym_(lt|le|gt|ge)\(", code):
        step = 1 if match[1] in ("lt", "ge") else -1
        edits = _around(*_arguments(code, match.end())[0], f"mutant::pick(@, 0, {step}) + (", ")")
        yield Site("bound", f"sym_{match[1]} is off by one", edits)
    for match in re.finditer(r" [+-] (1)\b(?![.'>])", code):
        yield _picked("bound", match.start(1), "1", "0")
    for match in re.finditer(r"\brequire_(?:rank|at_least)\(", code):
        for (start, end), step in zip(_arguments(code, match.end())[1:3], (-1, 1), strict=False):
            if (number := code[start:end].strip()).isdigit():
                yield _picked("bound", code.index(number, start), number, str(int(number) + step))


def _dtypes(code: str) -> Iterator[Site]:
    for match in re.finditer(rf"\bat::k({'|'.join(OTHER_DTYPE)})\b(?!>)", code):
        yield _picked("dtype", match.start(), match[0], f"at::k{OTHER_DTYPE[match[1]]}")


def _layouts(code: str) -> Iterator[Site]:
    for match in re.finditer(r"(?<![\w.:])(?<!Tensor )(like|in_format_of|column_major|strided|dense)\(", code):
        arguments = _arguments(code, match.end())
        start, end = arguments[-1]
        if code[start:end].strip() == "MemoryFormat::Contiguous":
            if match[1] == "like":
                yield _picked("layout", code.index("M", start), "MemoryFormat::Contiguous", "MemoryFormat::Preserve")
        elif match[1] != "dense" or len(arguments) == 3:
            yield Site("layout", f"{match[1]} is row-major", _around(match.start(), end + 1, "mutant::layout(@, ", ")"))


def sites_in(source: str) -> list[Site]:
    code = _blanked(LEFT_ALONE, _blanked(COMMENT_OR_TEXT, source))
    return [site for finder in (_checks, _bounds, _dtypes, _layouts) for site in finder(code)]


def with_switches(source: str, sites: dict[int, Site]) -> str:
    edits = [
        (start, end, text.replace("@", str(number))) for number in sites for start, end, text in sites[number].edits
    ]
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text + source[end:]
    return PREAMBLE + source
