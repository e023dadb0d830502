"""Values worth trying, as an op's own code and its errors name them."""

import contextlib
import dis
import enum
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

from fakecheck.codec import DTYPES

_NOT_THE_OPS = (str(Path(torch.__file__).parent) + "/", str(Path(__file__).parents[1]) + "/", "<frozen ")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_AS_CPP_PRINTS = {
    "Half": "f16", "BFloat16": "bf16", "Float": "f32", "Double": "f64", "Byte": "u8", "Char": "i8", "Short": "i16",
    "Int": "i32", "Long": "i64", "Bool": "b8", "ComplexFloat": "c64", "Float8_e4m3fn": "f8e4m3fn",
    "Float8_e5m2": "f8e5m2", "fp16": "f16", "bf16": "bf16", "fp32": "f32", "fp8": "f8e4m3fn",
}  # fmt: skip
_USABLE = [dtype for name, dtype in DTYPES.items() if not name.startswith(("q", "f4"))]
_DTYPE_WORDS = {name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)}
_DTYPE_WORDS |= {word: DTYPES[name] for word, name in _AS_CPP_PRINTS.items()}
_DTYPE_WORDS |= {f"k{word}": DTYPES[name] for word, name in _AS_CPP_PRINTS.items()}


def is_the_ops(code: CodeType) -> bool:
    """Whether it is the user's code, and not torch's, Python's, NumPy's or ours."""
    name = code.co_filename
    if "-packages/" in name:
        return not name.startswith(_NOT_THE_OPS) and not re.search(r"-packages/(numpy|sympy|mpmath)/", name)
    return not name.startswith((*_NOT_THE_OPS, _STANDARD_LIBRARY))


@contextlib.contextmanager
def profiled(watch: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    before = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(before)


def message_in(error: str) -> str:
    """Without the places in the source that it names."""
    return re.sub(r"\(originally from .*|\S*/\S+\.\w+(:|, line )\d+", "", error[:1000])


def numbers_in(message: str) -> list[int]:
    return [int(number) for number in re.findall(r"(?<![A-Za-z\d.])\d{1,7}(?!\d)", message)]


@dataclass
class Hints:
    """Dictionaries serve as sets that keep their order."""

    numbers: dict[int, None] = field(default_factory=dict)
    words: dict[str, None] = field(default_factory=dict)
    dtypes: dict[torch.dtype, None] = field(default_factory=dict)
    # By variable, the strings that the code compares it with.
    compared: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, value: Any) -> None:
        for leaf in _leaves(value):
            if type(leaf) is int and 1 < abs(leaf) <= 1 << 20:
                self.numbers[abs(leaf)] = None
            elif isinstance(leaf, str) and re.fullmatch(r"[\w.+-]{1,32}", leaf):
                self.words[leaf] = None
            elif isinstance(leaf, torch.dtype) and leaf in _USABLE:
                self.dtypes[leaf] = None

    def update(self, other: "Hints") -> None:
        self.add([*other.numbers, *other.words, *other.dtypes])
        for name, words in other.compared.items():
            self.compared.setdefault(name, {}).update(words)

    @staticmethod
    def in_error(text: str) -> "Hints":
        hints = Hints()
        words = re.findall(r"[A-Za-z_]\w*", text := message_in(text))
        hints.add(numbers_in(text))
        hints.add([_DTYPE_WORDS.get(word) for word in words])
        hints.add([*re.findall(r"""['"`]([\w.+-]+)['"`]""", text), *words])
        return hints

    @staticmethod
    def in_run_of(body: Callable[[], Any]) -> "Hints":
        """From the constants of the user's functions that `body` runs."""
        scopes: dict[CodeType, dict[str, Any]] = {}

        def watch(frame: FrameType, event: str, _: Any) -> None:
            if event == "call" and frame.f_code not in scopes and is_the_ops(frame.f_code):
                closure = {name: frame.f_locals.get(name) for name in frame.f_code.co_freevars}
                scopes[frame.f_code] = frame.f_globals | closure

        with profiled(watch):
            body()
        hints = Hints()
        for code, scope in scopes.items():
            if code.co_name != "<module>":
                hints._read(code, scope)
        return hints

    def _read(self, code: CodeType, scope: dict[str, Any]) -> None:
        steps = list(dis.get_instructions(code))
        loaded = [_loaded_by(step, scope) for step in steps]
        self.add(loaded)
        for position, step in enumerate(steps):
            if step.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
                name = step.argval[-1] if isinstance(step.argval, tuple) else step.argval
                after = [each.opname for each in steps[position + 1 : position + 5]]
                if {"COMPARE_OP", "CONTAINS_OP"} & set(after):
                    near = _leaves(loaded[position + 1 : position + 3])
                    self.compared.setdefault(name, {}).update({word: None for word in near if isinstance(word, str)})


def _loaded_by(step: dis.Instruction, scope: dict[str, Any]) -> Any:
    if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return step.argval
    if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
        return scope.get(step.argval)
    return _DTYPE_WORDS.get(step.argval) if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else None


def _leaves(value: Any, depth: int = 3) -> Iterator[Any]:
    if isinstance(value, enum.EnumMeta):
        members: dict[str, Any] = dict(value.__members__)
        yield from _leaves({name: member.value for name, member in members.items()}, depth)
    elif type(value) not in (list, tuple, set, frozenset, dict):
        yield value
    elif depth:
        items = [*value, *value.values()] if isinstance(value, dict) else value
        if isinstance(value, (set, frozenset)):
            items = sorted(value, key=str)
        for item in items if depth == 3 else items[:32]:
            yield from _leaves(item, depth - 1)
