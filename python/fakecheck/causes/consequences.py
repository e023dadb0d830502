"""Compiles a call that the fake kernel gets wrong, followed by a use of its result, and compares with eager.

Each experiment is the text of a program, which is also its repro.
"""

import contextlib
import functools
import multiprocessing
import re
import textwrap
from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo
import torch._functorch.config
import torch._inductor.config

from fakecheck.calls import op_to_call
from fakecheck.causes.access import access_to
from fakecheck.codec import Json
from fakecheck.worker import cause_of_exit

_SECONDS = 120
_EFFECTS = ("wrong result", "error", "graph break", "nothing", "unknown")
# The messages in which wrong metadata shows.
_SIGNS = re.compile(
    r"expected size|wrong number of dimensions|view size is not compatible|is invalid for input of size"
    r"|attribute '(shape|dtype|device)'|expected dtype"
)

_PROGRAM = """\
{head}def f(device{names}):
{body}{writes}    return [{use} for r in results if torch.is_tensor(r)]{inputs}

def run(function):
    torch.manual_seed(0)
    return function({device!r}, *inputs({device!r}))

expected = run(f)
{setting}actual = run(torch.compile(f, backend={backend!r}{dynamic}))
{check}
"""
_USE = "(r.reshape(-1).clone(), torch.zeros(r.shape, dtype=r.dtype))"
_SPARSE_USE = "r.to_dense()"
_WRITES = "    for r in filter(torch.is_tensor, results):\n        r.zero_()\n"
_VALUES = "torch.testing.assert_close(actual, expected, equal_nan=True, rtol=0.02, atol=0.02)"
_METADATA = (
    'torch.testing.assert_close(*(tree_map_only(torch.Tensor, lambda t: t.to("meta"), x) for x in (actual, expected)))'
)


def _program(call: Json, kind: str, device: str, backend: str, *, values: bool) -> str:
    """`call` has the text of the `head`, which defines `inputs`, and of the `body`, which sets `results`."""
    writes = kind in ("alias", "identity")
    names = ", ".join(call["names"])
    is_sparse = call["sparse"]
    is_random = torch.Tag.nondeterministic_seeded in op_to_call(call["sample"]["op"]).tags
    imports = "import torch\nfrom torch.utils._pytree import tree_leaves" + ("" if values else ", tree_map_only")
    return _PROGRAM.format(
        head=f"{imports}\n{call['head']}",
        names=f", {names}" if names else "",
        body=call["body"],
        writes=_WRITES if writes else "",
        use=_SPARSE_USE if is_sparse else _USE,
        inputs=f", [{names}]" if writes or kind == "input-metadata" else "",
        device=device,
        setting="torch._inductor.config.fallback_random = True\n" if is_random and backend == "inductor" else "",
        backend=backend,
        dynamic=", dynamic=True" if call["sample"].get("symbolic") else "",
        check=_VALUES if values else _METADATA,
    )


def _in_fork(body: Callable[[], Any]) -> Any:
    """What it returns, or how it died, as text. A wrong kernel may corrupt its process."""
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=lambda: writer.send(body()))
    process.start()
    writer.close()
    try:
        return reader.recv() if reader.poll(_SECONDS) else "timeout"
    except EOFError:
        process.join()
        return cause_of_exit(process.exitcode or 0)
    finally:
        process.kill()
        process.join()


def _gist(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    text = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1])
    return textwrap.shorten(f"{type(error).__name__}: {text}", 300)


def _outcome(program: str) -> tuple[str, str, str]:
    """The effect, the gist of its message, and all of that."""
    eager, marker, rest = program.partition("expected = run(f)\n")
    compiled, check = rest.rstrip().rsplit("\n", 1)
    names: Json = {"__name__": "repro"}
    for effect, part in (("unknown", eager + marker), ("error", compiled), ("wrong result", check)):
        try:
            exec(part, names)
        except Exception as error:
            return effect, ("in eager, " if effect == "unknown" else "") + _gist(error), str(error)
    breaks = list(torch._dynamo.utils.counters["graph_break"])
    return ("graph break", breaks[0].partition("\n")[0], breaks[0]) if breaks else ("nothing", "", "")


def _run(program: str) -> tuple[str, str, str]:
    outcome = _in_fork(lambda: _outcome(program))
    return ("unknown" if outcome == "timeout" else "error", outcome, "") if isinstance(outcome, str) else outcome


def _has_steady_values(program: str) -> bool:
    """Not if the result holds memory that the kernel leaves as it finds it, or has a dtype without arithmetic."""
    names: Json = {}
    exec(program.partition("actual = ")[0], names)
    torch.use_deterministic_algorithms(True, warn_only=True)  # which fills new memory
    with contextlib.suppress(Exception):
        exec(f"actual = run(f)\n{_VALUES}", names)
        return True
    return False


@functools.cache
def _why_unusable(backend: str, device: str) -> str:
    """Empty if it compiles `x + 1`. After that no fork has to import the compiler or probe the CPU."""
    torch._inductor.config.compile_threads = 1
    # A cache would not notice that a fake kernel has changed.
    torch._inductor.config.fx_graph_cache = False
    torch._functorch.config.enable_autograd_cache = False
    if device != "cpu":  # compiling starts the device, which the forks could then not use
        return ""
    try:
        torch.compile(lambda x: x + 1, backend=backend)(torch.ones(2))
    except Exception as error:
        return f"{backend} can't compile x + 1 here: {_gist(error)}"
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    return ""


def _is_due_to_fault(effect: str, message: str, error: str, effect_of_control: Callable[[], str]) -> bool:
    """It is if the message shows the fault, or if a call on which the subject is right fares better."""
    if error:
        shows_fault = error[:40] in message or repr(error[:40])[1:-1] in message
    else:
        shows_fault = _SIGNS.search(message) is not None
    better = ("nothing",) if effect == "graph break" else ("nothing", "graph break")
    return shows_fault or effect_of_control() in better


def _effect(request: Json, device: str, backend: str) -> tuple[str, str, str]:
    """With its detail and its program. It counts only if the fault is the reason for it."""

    def program_of(call: Json) -> str:
        with_values = _program(call, request["kind"], device, backend, values=True)
        if not request["dry"] and _in_fork(lambda: _has_steady_values(with_values)) is True:
            return with_values
        return _program(call, request["kind"], device, backend, values=False)

    def effect_of_control() -> str:
        return _run(program_of(request["control"]))[0] if "control" in request else "unknown"

    if why := _why_unusable(backend, device):
        return "unknown", why, ""
    program = program_of(request["call"])
    effect, detail, message = _run(program)
    if effect in ("nothing", "unknown") or _is_due_to_fault(effect, message, request["error"], effect_of_control):
        return effect, detail, program
    return "unknown", f"{effect}, which may have another cause: {detail}", program


def consequence_of(request: Json, device: str) -> Json:
    """`request` has the `call`, its `kind`, the subject's `error`, and a `control` on which the subject is right."""
    call = request["call"]
    access = _in_fork(lambda: access_to(call["sample"], device))
    if isinstance(access, str):
        access = {"access": "internal", "function": "", "same_arguments": False}
    for each in (call, request.get("control")):
        if each and request["cpp"]:
            each["head"] = "import torch._dynamo\ntorch._dynamo.config.use_cpp_fake_tensor = True\n" + each["head"]
    if access.pop("same_arguments"):
        call["body"] = call["body"].replace(call["function"] + "(", access["function"] + "(")
    # Triton needs a GPU to compile for.
    backends = ("aot_eager",) if request["dry"] else ("aot_eager", "inductor")
    effects = {backend: _effect(request, device, backend) for backend in backends}
    _, detail, repro = min(effects.values(), key=lambda each: _EFFECTS.index(each[0]))
    detail = detail or next((each[1] for each in effects.values() if each[1]), "")
    named = {backend: each[0] for backend, each in effects.items()}
    return {"inductor": "unknown", **named, **access, "detail": detail, "repro": repro}
