"""Answers samples for fakecheck, in whichever Python has the torch to check.

Usage: python worker.py fork|alone SUBJECT DEVICE [--dry NULL_DRIVER --gpu N] [--load LIB.so]... [--import MODULE]...

It talks on descriptor 3, so nothing that an op prints can get in the way. Its first line is {"torch": VERSION, ...}, or
{"failed": CAUSE}. With `fork`, a fork then answers on each socket that it is handed, as fork_server.py describes.
An accelerator's driver doesn't survive a fork, so with `alone` the process answers by itself.

Whichever answers reads {"subject": NAME, "device": DEVICE}, and replies {"pid": N} or {"failed": CAUSE}. Then it reads
a request a line, and writes a line for each answer:

  {"schemas": true}    one line, with every overload's schema, tags and kernels
  {"reads": SAMPLE}    an observation of one boolean: whether the call's composite kernel reads a tensor's value
  {"learn": OP}        one line, with the valid calls of a custom op that experiments found
  {"place": SAMPLE}    one line, with the kernel that answers the call, and the calls that it makes
  {"compile": {...}}   one line, with what torch.compile makes of a call
  {"changed": TEXT}    one line, with the overloads whose kernels a diff changes
  {"batch": [...]}     an observation for each sample
  a sample or program  as for `fakecheck observe`
"""

import contextlib
import functools
import gc
import importlib
import importlib.util
import itertools
import json
import logging
import os
import signal
import sys
import traceback
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

CHANNEL = 3
PR_SET_PDEATHSIG = 1
Json = dict[str, Any]


def import_file(path: Path) -> None:
    """The module is named after the file, with a number if another module has that name."""
    names = itertools.chain([path.stem], (f"{path.stem}_{number}" for number in itertools.count(2)))
    for name in names:
        if name not in sys.modules:
            break
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    sys.path.insert(0, str(path.parent))
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def import_module(name: str) -> None:
    """Takes a module's name, which may be in the current folder, or the path of a file."""
    path = Path(name if name.endswith(".py") else f"{name}.py")
    if name.endswith(".py") or (path.is_file() and not Path(name).is_dir()):
        import_file(path.resolve(strict=True))
    else:
        importlib.import_module(name)


def explained(error: BaseException) -> str:
    """The error, and then its traceback from the imported module on, with the errors that led to it."""
    report = traceback.TracebackException.from_exception(error)
    frames = itertools.dropwhile(lambda frame: frame.name != "<module>", report.stack)
    report.stack = traceback.StackSummary.from_list([frame for frame in frames if "<frozen " not in frame.filename])
    parts = list(report.format())
    return f"{type(error).__name__}: {error}" + ("\n" + "".join(parts).rstrip() if len(parts) > 1 else "")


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
            return torch._C._dispatch_has_kernel_for_dispatch_key(name, key)

        composites = (
            "CompositeImplicitAutograd",
            "CompositeExplicitAutograd",
            "CompositeExplicitAutogradNonFunctional",
        )
        # torch.library.custom_op gives every op a Meta kernel, which only raises unless a fake was registered.
        definition = getattr(getattr(torch._library, "custom_ops", None), "OPDEFS", {}).get(name)
        found.append(
            {
                "name": name,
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


def build() -> str:
    """Torch's commit, and a checksum of each module that `--import` named."""
    import torch

    named = [sys.modules.get(name) for option, name in itertools.pairwise(sys.argv) if option == "--import"]
    files = [Path(file) for module in named if (file := getattr(module, "__file__", None))]
    return " ".join([str(torch.version.git_version), *(f"{zlib.crc32(file.read_bytes()):08x}" for file in files)])


def start(options: list[tuple[str, str]]) -> Callable[[str, str], Any]:
    """Imports torch and the user's modules. Returns the function that gives a subject, by its name and its device."""
    from fakecheck import dry, openmp_file

    given = dict(options)
    driver = dry.NullDriver(given["--dry"], int(given["--gpu"])) if "--dry" in given else None
    openmp_file.import_torch()

    import torch

    from fakecheck import subjects

    if driver and torch.version.cuda is None:
        raise RuntimeError(f"--dry needs a CUDA build of torch, such as PyPI's, but {torch.__version__} is not one")
    if driver and "--import" in given:
        dry.skip_triton_launches()
    torch.set_num_threads(1)
    torch.ops.aten._nnpack_available()  # NNPACK's kernels fail until something has asked this
    logging.disable(logging.CRITICAL)  # FakeTensorMode logs a traceback for each invalid call
    sys.path.insert(0, os.getcwd())
    loaders: dict[str, Callable[[str], None]] = {"--load": torch.ops.load_library, "--import": import_module}
    for option, value in (each for each in options if each[0] in loaders):
        try:
            loaders[option](value)
        except (Exception, SystemExit) as error:
            raise RuntimeError(f"{option} {value} failed: {explained(error)}") from None

    @functools.cache
    def subject_for(name: str, device: str) -> subjects.Subject:
        if name == "real":
            return subjects.DrySubject(device, driver) if driver else subjects.Subject(device)
        if name == "python-meta":
            return subjects.MetaSubject()
        return subjects.CppFakeSubject(device) if name == "python-cpp" else subjects.FakeSubject(device)

    return subject_for


def json_line(record: Json) -> bytes:
    """A lone surrogate, which a str can hold and UTF-8 can't, becomes a question mark."""
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="replace") + b"\n"


def send(*lines: bytes) -> None:
    with open(CHANNEL, "wb", closefd=False) as channel:
        channel.write(b"".join(lines))


def answers_to(request: Json, subject: Any, device: str) -> list[Json]:
    if "schemas" in request:
        from fakecheck.signatures import signature_of

        return [{"schemas": [entry | signature_of(entry["name"]) for entry in schemas(device)], "build": build()}]
    if "reads" in request:
        from fakecheck.value_reads import reads_values

        return [{"outputs": [reads_values(request["reads"], subject.observe)]}]
    if "learn" in request:
        from fakecheck.search.learning import examples_of

        return [{"examples": examples_of(request["learn"], device)}]
    if "place" in request:
        from fakecheck.causes.places import account_of

        return [account_of(request["place"], subject)]
    if "compile" in request:
        from fakecheck.causes.consequences import consequence_of

        return [consequence_of(request["compile"], device)]
    if "changed" in request:
        from fakecheck.causes.changes import ops_changed_by

        return [ops_changed_by(request["changed"])]
    return [answer for record in request.get("batch", [request]) for answer in subject.observe(record)]


def failure(error: BaseException) -> bytes:
    return json_line({"failed": str(error) or type(error).__name__})


def serve(subject_for: Callable[[str, str], Any]) -> None:
    from fakecheck import openmp_file

    with open(CHANNEL, encoding="utf-8", closefd=False) as lines:
        requests = map(json.loads, lines)
        wanted = next(requests)
        # Or autograd's threads, one for each GPU, would race to renew the thread pool after the fork.
        sys.modules["torch"].set_num_threads(sys.modules["torch"].get_num_threads())
        openmp_file.remove()
        try:
            subject = subject_for(wanted["subject"], wanted["device"])
        except Exception as error:
            send(failure(error))
            return
        # Otherwise the collector keeps walking torch's modules, for a sixth of the time.
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        send(json_line({"pid": os.getpid()}))
        for request in requests:
            send(*map(json_line, answers_to(request, subject, wanted["device"])))


def cause_of_exit(code: int) -> str:
    return f"exit {code}" if code >= 0 else {s.value: s.name for s in signal.Signals}.get(-code, f"signal {-code}")


def main() -> None:
    warnings.simplefilter("ignore")
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    os.set_inheritable(CHANNEL, False)
    gc.disable()  # it takes a fifth of the time of an import, and finds nothing
    way, subject, device, *options = sys.argv[1:]
    try:
        subject_for = start(list(zip(options[::2], options[1::2], strict=True)))
    except BaseException as error:
        send(failure(error))
        return
    torch = sys.modules["torch"]
    # A module that was imported may have started CUDA, and torch then refuses it to a fork.
    send(json_line({"torch": str(torch.__version__), "started_cuda": torch.cuda.is_initialized()}))
    if way == "alone":
        serve(subject_for)
        return
    from fakecheck.fork_server import ForkServer

    server = ForkServer(CHANNEL, lambda: serve(subject_for))
    # The first fork lists the schemas while the subject imports what it needs. A fork reports it if that fails.
    server.accept()
    with contextlib.suppress(Exception):
        subject_for(subject, device if "--dry" in options else "cpu")
    server.run()


if __name__ == "__main__":
    main()
