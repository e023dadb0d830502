"""Names the kernel that answers a call, and what else may be to blame for its answer."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import fake_tensor

from fakecheck.calls import find_op, run
from fakecheck.causes.inner_calls import InnerCalls
from fakecheck.causes.kernels import outermost_name, place_of
from fakecheck.causes.watch import Watch
from fakecheck.codec import SHORT_NAMES, Json
from fakecheck.subjects import FakeSubject, Subject

_KEY = torch._C.DispatchKey
_COMPOSITES = (_KEY.CompositeExplicitAutogradNonFunctional, _KEY.CompositeExplicitAutograd)
# The decorators that make an `out=` or an in-place overload of a functional kernel.
_WRAPPERS = {"out_wrapper": "out= wrapper", "_make_inplace": "in-place wrapper"}
# Those that convert the inputs to the dtype of the computation.
_PROMOTERS = ("elementwise_type_promotion_wrapper", "type_casts")
_INVALID = ("missing-error", "unsupported-dtype")


def _mode_place(name: str, what: str = "fake mode") -> Json | None:
    """Of a method of FakeTensorMode or FakeTensor, where this torch has it."""
    owners = (fake_tensor.FakeTensorMode, fake_tensor.FakeTensor)
    function = next((getattr(owner, name) for owner in owners if hasattr(owner, name)), None)
    return place_of(what, function.__code__) if function else None


def _cache_place(watch: Watch, op: Any, first: Json) -> Json | None:
    """`first` is the answer that went into the cache."""

    def aliases(answer: Json) -> list[Any]:
        return [each.get("storage") for each in answer.get("outputs", ()) if isinstance(each, dict)]

    outs = [each.name for each in op._schema.arguments if each.is_out]
    if outs and watch.run and watch.kernel and watch.kernel.what == "fake impl" and watch.run.results:
        # The cache passes over a call that returns its `out=` tensor, and this one returns another.
        given = watch.run.frame.f_locals.get("kwargs", {}).get(outs[0])
        if given is not None and given is not watch.run.results[0]:
            return place_of("fake impl", watch.run.frame.f_code)
    if not op._schema.returns:
        return _mode_place("_make_cache_entry", "FakeTensor's cache")
    loses_alias = aliases(first) != aliases(first.get("cached", first))
    name = "_get_output_info_for_cache_entry" if loses_alias else "_get_output_tensor_from_cache_entry"
    return _mode_place(name, "FakeTensor's cache")


def _raiser_place(watch: Watch) -> Json | None:
    """If it is the mode or a decorator that raised, and not the kernel."""
    if watch.run and watch.run.frame.f_code in watch.stack:
        return None
    raisers = [code for code in watch.stack if not code.co_filename.endswith("/torch/__init__.py")]
    if raisers[-1].co_filename.endswith(("/_subclasses/fake_tensor.py", "/_subclasses/meta_utils.py")):
        return place_of("fake mode", raisers[-1])
    decorators = watch.kernel.codes[:-1] if watch.kernel else []
    last = next((code for code in reversed(raisers) if code in decorators), None)
    return place_of(_WRAPPERS.get(outermost_name(last), "decorator"), last) if last else None


def _mode_chose_device(watch: Watch, request: Json, subject: Subject) -> bool:
    kind = request["kind"]
    is_about_devices = kind == "device" or (kind == "missing-error" and "on the same device" in request["real"])
    return is_about_devices and type(subject) is FakeSubject and not (watch.kernel and watch.kernel.what == "fake impl")


def _cpp_kernel(op: Any, sample: Json) -> tuple[str, Callable[..., Any] | None]:
    """What it is, and for one that a mode would see whole, how to run it."""

    def has(key: Any) -> bool:
        return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key)

    layouts = {spec.get("layout") for spec in sample["tensors"]} - {None}
    if layouts and has(_KEY.SparseMeta if "sparse_coo" in layouts else _KEY.SparseCsrMeta):
        return "C++ sparse Meta kernel", None
    if has(_KEY.Meta) and not layouts:
        return "C++ Meta kernel", None
    if key := next(filter(has, _COMPOSITES), None):
        return "composite", functools.partial(op._op_dk, key)
    return ("composite" if has(_KEY.CompositeImplicitAutograd) else "missing kernel"), None


def _python_account(watch: Watch, op: Any) -> Json:
    assert watch.run
    what = (
        "fake impl" if op.namespace not in ("aten", "prims") else watch.kernel.what if watch.kernel else "Python meta"
    )
    account: Json = {"place": place_of(what, watch.run.maker)}
    for code in reversed(watch.kernel.codes[:-1] if watch.kernel else []):
        if wrapper := _WRAPPERS.get(outermost_name(code)):
            account["wrapper"] = place_of(wrapper, code)
        if outermost_name(code) in _PROMOTERS:
            account["promoter"] = place_of("type promotion", code)
    return account


def _inner_calls(request: Json, subject: Subject, kernel: Callable[..., Any] | None) -> list[Json]:
    calls = InnerCalls(request["sample"], subject.device, kernel)
    subject.observe_watched({**request["sample"], "symbolic": False}, calls.watching)
    if request["kind"] in ("spurious-error", "refused"):
        return [calls.raising] if calls.raising else []
    return calls.samples


def account_of(request: Json, subject: Subject) -> Json:
    """As Account in harness/subjects/subject.h. `request` has the `sample`, its `kind`, and both answers."""
    sample, kind = request["sample"], request["kind"]
    if sample.get("backward") or sample.get("before") or sample.get("after"):
        place = {"what": "backward" if sample.get("backward") else "sequence of calls", "name": sample["op"]}
        return {"place": place, "inner": _inner_calls(request, subject, None)}
    op = find_op(sample["op"])
    watch = Watch(op, kind)
    subject.observe_watched(sample, watch.watching)
    is_sparse = any("parts" in spec for spec in sample["tensors"])
    # Otherwise the call has returned something whose metadata can't be read, such as a tensor that is not fake.
    raises = kind == "spurious-error" and run.__code__ in watch.stack
    raiser = _raiser_place(watch) if raises else None

    if kind == "cache" and (found := _cache_place(watch, op, request["subject"])):
        return {"place": found, "final": True}
    if _mode_chose_device(watch, request, subject) and (found := _mode_place("_find_common_device")):
        return {"place": found, "final": True}
    if raiser and watch.run and watch.run.results and raiser["what"] in _WRAPPERS.values():
        return {**_python_account(watch, op), "wrapper": raiser, "rejected": SHORT_NAMES[watch.run.results[0].dtype]}
    if raiser:
        return {"place": raiser, "final": True}
    if raises and not is_sparse and (unstarted := watch.unstarted):
        return {"place": place_of(unstarted.what, unstarted.codes[-1]), "final": True}
    if watch.run and not watch.kernel and _cpp_kernel(op, sample) == ("composite", None):
        return {"place": place_of("composite", watch.run.maker), "inner": _inner_calls(request, subject, None)}
    if watch.run:
        account = _python_account(watch, op)
        # Python's kernels make their own checks, so one that is missing is theirs.
        if watch.kernel and watch.kernel.what != "fake impl" and kind not in _INVALID:
            account["inner"] = _inner_calls(request, subject, watch.kernel.function)
        return account
    what, kernel = _cpp_kernel(op, sample)
    is_torchgens = what == "composite" and torch.Tag.generated in op.tags and is_sparse
    account = {"place": {"what": what, "name": "of torchgen, on sparse tensors" if is_torchgens else sample["op"]}}
    if what == "composite" and (raises or kind != "spurious-error"):
        account["inner"] = _inner_calls(request, subject, kernel)
    return account
