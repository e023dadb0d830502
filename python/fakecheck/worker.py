"""Answers samples for fakecheck, in whichever Python has the torch to check.

Usage: python worker.py real|python|python-meta DEVICE [--load LIB.so]... [--import MODULE]...

It talks on descriptor 3, so nothing that an op prints can get in the way. Its first line is {"torch": VERSION}, or
{"failed": CAUSE}. Then it reads a request a line, and writes a line for each answer:

  {"schemas": true}    one line, with every overload's schema, tags and kernels
  {"batch": [...]}     an observation for each sample
  a sample or program  as for `fakecheck observe`
"""

import gc
import importlib
import json
import logging
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

CHANNEL = 3
Json = dict[str, Any]


def import_module(name: str) -> None:
    """Takes a module's name, which may be in the current folder, or the path of a file."""
    if name.endswith(".py"):
        sys.path.insert(0, str(Path(name).resolve(strict=True).parent))
        name = Path(name).stem
    importlib.import_module(name)


def schemas(device: str) -> list[Json]:
    import torch

    from fakecheck.calls import find_op
    from fakecheck.codec import MalformedError

    backend = torch._C._dispatch_key_for_device(torch.device(device).type)
    found = []
    for name in torch._C._dispatch_get_all_op_names():
        try:
            op = find_op(name)
        except MalformedError:
            continue

        def has(key: str, name: str = name) -> bool:
            return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)  # type: ignore[arg-type]

        composites = (
            "CompositeImplicitAutograd",
            "CompositeExplicitAutograd",
            "CompositeExplicitAutogradNonFunctional",
        )
        # torch.library.custom_op gives every op a Meta kernel, which only raises unless a fake was registered.
        definition = getattr(getattr(torch._library, "custom_ops", None), "OPDEFS", {}).get(name)
        found.append(
            {
                "schema": str(op._schema),
                "tags": [tag.name for tag in op.tags],
                "kernel": has(backend),
                "quantized": has("Quantized" + backend),
                "composite": any(map(has, composites)),
                "implicit": has(composites[0]),
                "meta": has("Meta")
                and (definition is None or definition._abstract_fn is not None or not op._schema.returns),
            }
        )
    return found


def start(subject: str, device: str, options: list[str]) -> tuple[str, Callable[[Json], list[Json]]]:
    """The version of torch, and the function that answers a record."""
    import torch

    from fakecheck import subjects

    torch.set_num_threads(1)
    logging.disable(logging.CRITICAL)  # FakeTensorMode logs a traceback for each invalid call
    sys.path.insert(0, os.getcwd())
    for option, value in zip(options[::2], options[1::2], strict=True):
        try:
            (torch.ops.load_library if option == "--load" else import_module)(value)
        except Exception as error:
            raise RuntimeError(f"{option} {value} failed: {type(error).__name__}: {error}") from None
    made = (
        subjects.FakeSubject(device)
        if subject == "python"
        else subjects.MetaSubject()
        if subject == "python-meta"
        else subjects.Subject(device)
    )
    # Otherwise the collector keeps walking torch's modules, for a sixth of the time.
    gc.freeze()
    gc.set_threshold(20_000)
    return str(torch.__version__), made.observe


def main() -> None:
    warnings.simplefilter("ignore")
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    os.set_inheritable(CHANNEL, False)
    with open(CHANNEL, encoding="utf-8", closefd=False) as requests, open(CHANNEL, "w", encoding="utf-8") as answers:

        def send(*messages: Json) -> None:
            answers.write("".join(json.dumps(message) + "\n" for message in messages))
            answers.flush()

        try:
            version, observe = start(sys.argv[1], sys.argv[2], sys.argv[3:])
        except BaseException as error:
            send({"failed": str(error) or type(error).__name__})
            return
        send({"torch": version})
        for line in requests:
            request = json.loads(line)
            if "schemas" in request:
                send({"schemas": schemas(sys.argv[2])})
            else:
                send(*(answer for record in request.get("batch", [request]) for answer in observe(record)))


if __name__ == "__main__":
    main()
