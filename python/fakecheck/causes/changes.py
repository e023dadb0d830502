"""The overloads whose kernels are changed by a git diff of a PyTorch checkout, or are in a list of its files.

It goes by the names of functions, as the lines of a checkout need not be those of the torch that is installed.
"""

import collections
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType

import torch

from fakecheck.calls import find_op
from fakecheck.causes.kernels import kernels_of, outermost_name, short_path
from fakecheck.codec import Json, MalformedError

_WHOLE = "*"
_CPP = (".cpp", ".h", ".cu", ".cuh")
_PYTHON_DEFINITION = re.compile(r"(?:def|class) (\w+)|(\w+) = ")
_CPP_DEFINITION = re.compile(r"TORCH_\w*(?:META|IMPL)_FUNC2?\((\w+)|(?=[A-Za-z_])[^(;=#]*?(\w+)\(")
_YAML_DEFINITION = re.compile(r"- func: (\w+)")
_FILE_DIFF = re.compile(r"(?ms)^--- (\S+)[^\n]*\n\+\+\+ (\S+)[^\n]*\n(.*?)(?=^diff |^--- \S+[^\n]*\n\+\+\+ |\Z)")
# They run every fake call.
_MODE_FILES = ("torch/_subclasses/fake_tensor.py", "torch/_subclasses/meta_utils.py")


def _defined_in(line: str, file: str) -> str | None:
    others = _CPP_DEFINITION if file.endswith(_CPP) else _YAML_DEFINITION
    pattern = _PYTHON_DEFINITION if file.endswith(".py") else others
    match = pattern.match(line)
    return match[match.lastindex or 0] if match else None


def _changed_in_hunk(heading: str, lines: list[str], file: str) -> Iterator[str]:
    """The definitions around its changed lines. git heads a hunk with the last one before it."""
    current = _defined_in(heading, file)
    decorates = False  # a changed decorator belongs to the definition that follows
    in_decorator = heading.startswith("@")
    for line in lines:
        is_changed, text = line.startswith(("+", "-")), line[1:]
        if name := _defined_in(text, file):
            current, in_decorator = name, False
            is_changed, decorates = is_changed or decorates, False
        elif text.startswith("@"):
            in_decorator = True
        if not is_changed or not text.strip() or text.lstrip().startswith(("# ", "//")):
            continue
        if in_decorator:
            decorates = True
            yield from (f"aten::{op}" for op in re.findall(r"\baten\.(\w+)", text))
        else:
            yield current or _WHOLE


def _changes_in(text: str) -> dict[str, set[str]]:
    """For each file, the names of the definitions that changed."""
    if not re.search(r"(?m)^(diff --git |\+\+\+ )", text):
        return {line.strip(): {_WHOLE} for line in text.splitlines() if line.strip()}
    changes = {}
    for old, new, body in _FILE_DIFF.findall(text):
        file = re.sub(r"^[ab]/", "", old if new == "/dev/null" else new)
        hunks = re.findall(r"(?ms)^@@ [^@]*@@ ?([^\n]*)\n(.*?)(?=^@@ |\Z)", body)
        changes[file] = {name for head, lines in hunks for name in _changed_in_hunk(head, lines.splitlines(), file)}
    return changes


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


@functools.cache
def _modules() -> dict[str, Json]:
    return {file: vars(module) for module in list(sys.modules.values()) if (file := vars(module).get("__file__"))}


@functools.cache
def _helpers_of(code: CodeType) -> frozenset[CodeType]:
    """The functions that it names, in its own module or in `torch._prims_common`."""
    scopes = (_modules().get(code.co_filename, {}), vars(torch._prims_common))
    found = (scope.get(name) for name in _names_in(code) for scope in scopes)
    functions = [each for each in found if isinstance(each, FunctionType)]
    codes = set()
    while functions:
        codes.add((function := functions.pop()).__code__)
        if isinstance(inner := getattr(function, "__wrapped__", None), FunctionType):
            functions.append(inner)
    return frozenset(codes)


@functools.cache
def _users() -> dict[tuple[str, str], set[str]]:
    """By file and name, the overloads whose Python kernels are or call that function."""
    users = collections.defaultdict(set)
    for name in torch._C._dispatch_get_all_op_names():
        try:
            waiting = [code for kernel in kernels_of(find_op(name)) for code in kernel.codes]
        except MalformedError:
            continue
        reached = set(waiting)
        while waiting:
            new = _helpers_of(waiting.pop()) - reached
            reached |= new
            waiting += new
        for code in reached:
            users[code.co_filename, outermost_name(code)].add(name)
    return {(short_path(file), function): ops for (file, function), ops in users.items()}


def _family(overload: str) -> str:
    return overload.removeprefix("aten::").partition(".")[0].strip("_")


def _named_like(function: str, families: dict[str, set[str]]) -> set[str]:
    """A C++ kernel is named after its op, with words such as `out_cpu` behind and at times one in front."""
    words = function.removeprefix("aten::").strip("_").split("_")
    starts = (0, 1) if words[0] in ("check", "meta", "structured") else (0,)
    names = ("_".join(words[start:end]) for end in range(len(words), 0, -1) for start in starts)
    return next((families[name] for name in names if name in families), set())


def _ops_in(file: str, names: set[str], families: dict[str, set[str]]) -> set[str]:
    everything = set().union(*families.values())
    if file.endswith(_MODE_FILES):
        return everything if names else set()
    if file.endswith(".py"):
        registered = {op for name in names if name.startswith("aten::") for op in families.get(_family(name), ())}
        used = [(name, ops) for (path, name), ops in _users().items() if f"/{file}".endswith(f"/{path}")]
        return registered.union(*(ops for name, ops in used if names & {name, _WHOLE}))
    if file.endswith("native_functions.yaml") and _WHOLE in names:
        return everything
    if not file.endswith((*_CPP, "native_functions.yaml")):
        return set()
    named = [_named_like(name, families) for name in names]
    # A helper may serve any kernel in its file.
    if not all(named) and Path(file).is_file() and file.endswith(_CPP):
        lines = Path(file).read_text(errors="replace").splitlines()
        named += [_named_like(name, families) for line in lines if (name := _defined_in(line, file))]
    return set().union(*named)


def ops_changed_by(text: str) -> Json:
    """The `ops`, and the files that gave `none`."""
    families = collections.defaultdict(set)
    for name in torch._C._dispatch_get_all_op_names():
        if name.startswith("aten::"):
            families[_family(name)].add(name)
    by_file = {file: _ops_in(file, names, dict(families)) for file, names in _changes_in(text).items()}
    return {"ops": sorted(set().union(*by_file.values())), "none": [file for file, ops in by_file.items() if not ops]}
