"""PyTorch's real kernels, its FakeTensorMode and its meta device, as subjects."""

import contextlib
import os
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import torch
from torch._subclasses import fake_tensor

from fakecheck.calls import InputsBefore, find_op, outputs_of, run, run_all
from fakecheck.codec import Json, MalformedError
from fakecheck.dry import NullDriver
from fakecheck.inputs import bases_of, make_inputs, make_tensors, with_history
from fakecheck.settings import applied

_ERROR_TEXTS = [
    line.partition(" ")
    for line in resources.files("fakecheck").joinpath("error_texts.txt").read_text(encoding="utf-8").splitlines()
]


def is_of_kind(error: Exception, *kinds: str) -> bool:
    text = str(error)
    return any(kind in kinds and sign in text for kind, _, sign in _ERROR_TEXTS)


@contextlib.contextmanager
def _as_without_amx(op: str) -> Iterator[None]:
    """On a CPU with AMX, `_scaled_mm` goes to oneDNN whatever the cap on the instruction set, and then fails."""
    enabled = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(
        enabled and not (op.startswith("aten::_scaled_mm") and "ONEDNN_MAX_CPU_ISA" in os.environ)
    )
    try:
        yield
    finally:
        torch._C._set_mkldnn_enabled(enabled)


Watcher = Callable[[list[torch.Tensor]], contextlib.AbstractContextManager[None]]


class Subject:
    """The real kernels. The other subjects change how tensors are made and how errors are read."""

    def __init__(self, device: str) -> None:
        self.device = device
        self._watcher: Watcher | None = None

    def observe_watched(self, sample: Json, watcher: Watcher | None) -> list[Json]:
        """Makes the call once, inside the context that `watcher` gives for its inputs."""
        self._watcher = watcher
        try:
            return self.observe(sample)
        finally:
            self._watcher = None

    def observe(self, record: Json) -> list[Json]:
        """One observation for a sample, and one for each call of a program."""
        return self._observe_program(record) if "calls" in record else [self._observe_sample(record)]

    @contextlib.contextmanager
    def _inputs(self, record: Json) -> Iterator[list[torch.Tensor]]:
        yield self._real(record["tensors"])

    def _real(self, specs: list[Json]) -> list[torch.Tensor]:
        return make_inputs(specs, lambda spec: spec.get("device", self.device))

    def _refusal_in(self, error: Exception) -> str | None:
        return None

    def _guarded(self, body: Callable[[], Json]) -> Json:
        try:
            return body()
        except MalformedError as error:
            return {"error": f"malformed call: {error}"}
        except Exception as error:
            if reason := self._refusal_in(error):
                return {"refused": reason}
            if isinstance(error, MemoryError) or is_of_kind(error, "out-of-memory"):
                return {"crash": "out of memory"}
            return {"error": str(error).strip() or type(error).__name__}

    def _called(self, call: Callable[[], Json]) -> Json:
        """Makes one call, whose inputs are ready."""
        return self._guarded(call)

    def _observe_sample(self, sample: Json) -> Json:
        def call(tensors: list[torch.Tensor], before: InputsBefore) -> Json:
            with self._watcher(tensors) if self._watcher else contextlib.nullcontext():
                return self._answer(sample, tensors, before)

        def body() -> Json:
            with self._inputs(_without_leaves(sample)) as tensors:
                before = InputsBefore(tensors)
                with applied(sample["settings"], self.device) if "settings" in sample else contextlib.nullcontext():
                    answer = self._called(lambda: call(tensors, before))
                return answer | before.changes() if "error" in answer else answer

        # Some errors under a dispatch mode leave autograd's keys excluded as they are freed, for every later call.
        with torch._C._PreserveDispatchKeyGuard(), _as_without_amx(sample["op"]):
            return self._guarded(body)

    def _answer(self, sample: Json, tensors: list[torch.Tensor], before: InputsBefore) -> Json:
        if sample.get("backward"):
            return before.observation_of(self._gradients(sample, tensors))
        watches = [(key, read) for flag, key, read in _WATCHES if sample.get(flag)]
        earlier = [list(map(read, tensors)) for _, read in watches]
        observation = before.observation_of(run_all(sample, tensors, self.device))
        for (key, read), states in zip(watches, earlier, strict=True):
            observation[key] = [index for index, state in enumerate(states) if state != read(tensors[index])]
        return observation

    def _gradients(self, sample: Json, tensors: list[torch.Tensor]) -> list[Any]:
        """Given row-major gradients of the outputs. A tensor that the call writes to can't be a leaf."""
        written = _written(sample)
        leaves = []
        for index, spec in enumerate(sample["tensors"]):
            if spec.get("requires_grad"):
                leaves.append((tensors[index].clone() if index in written else tensors[index]).requires_grad_())
                if index in written:
                    tensors[index].copy_(leaves[-1])
        results = run_all(sample, tensors, self.device) or [tensors[index] for index in sorted(written)]
        results = [result for result in results if isinstance(result, torch.Tensor) and result.requires_grad]
        if not results:
            raise RuntimeError("no output is differentiable")
        seeds = [torch.ones(result.shape, dtype=result.dtype, device=result.device) for result in results]
        return list(torch.autograd.grad(results, leaves, seeds, allow_unused=True))

    def _observe_program(self, program: Json) -> list[Json]:
        answers: list[Json] = []
        results: list[list[Any]] = []

        def step(call: Json, tensors: list[torch.Tensor]) -> Json:
            for needed in _referenced([call.get("args", []), *call.get("kwargs", {}).values()], "r"):
                if "outputs" not in (cause := answers[needed[0]]):
                    return cause if "refused" in cause else {"error": f"needs call {needed[0]}, which failed"}
            results[-1] = run(call, tensors, results, self.device)
            return {"outputs": outputs_of(results[-1])}

        def body() -> Json:
            with self._inputs(program) as tensors:
                for call in program["calls"]:
                    results.append([])
                    answers.append(self._called(lambda: step(call, tensors)))  # noqa: B023
            return {}

        start = self._guarded(body)
        return answers + [start] * (len(program["calls"]) - len(answers))


class DrySubject(Subject):
    """CUDA's host code on the null driver."""

    def __init__(self, device: str, driver: NullDriver) -> None:
        super().__init__(device)
        self._driver = driver

    def _called(self, call: Callable[[], Json]) -> Json:
        return self._driver.watched(lambda: self._guarded(call))


def _referenced(value: Any, tag: str) -> list[Any]:
    if isinstance(value, list):
        return [found for item in value for found in _referenced(item, tag)]
    return [value[tag]] if isinstance(value, dict) and tag in value else []


def _written(sample: Json) -> set[int]:
    arguments = find_op(sample["op"])._schema.arguments
    given = {
        **{argument.name: value for argument, value in zip(arguments, sample["args"], strict=False)},
        **sample.get("kwargs", {}),
    }
    return set(_referenced([given.get(argument.name) for argument in arguments if argument.is_write], "t"))


def _without_leaves(sample: Json) -> Json:
    """A backward sample's tensors are made to require grad later, as those that it writes to can't be leaves."""
    if not sample.get("backward"):
        return sample
    return {**sample, "tensors": [{**spec, "requires_grad": False} for spec in sample["tensors"]]}


def _bytes_of(tensor: torch.Tensor) -> list[int]:
    if tensor.layout != torch.strided or tensor.is_quantized:
        return []
    return (
        tensor.resolve_conj()
        .resolve_neg()
        .clone(memory_format=torch.contiguous_format)
        .reshape(-1)
        .view(torch.uint8)
        .tolist()
        if tensor.numel()
        else []
    )


# A sample's flag, the key of the inputs that the call changed in that respect, and how to read it.
_WATCHES: list[tuple[str, str, Callable[[torch.Tensor], object]]] = [
    ("watch_writes", "written", _bytes_of),
    ("watch_versions", "bumped", lambda tensor: tensor._version),
]


class WithoutData(Subject):
    """Tells a refusal from an error."""

    def _refusal_in(self, error: Exception) -> str | None:
        if isinstance(error, fake_tensor.DynamicOutputShapeException) or is_of_kind(error, "python-dynamic-shape"):
            return "dynamic_output_shape"
        if isinstance(error, fake_tensor.DataDependentOutputException) or is_of_kind(
            error, "reads-values", "no-memory"
        ):
            return "data_dependent_output"
        unsupported = (fake_tensor.UnsupportedOperatorException, fake_tensor.UnsupportedFakeTensorException)
        return (
            "unsupported"
            if isinstance(error, unsupported) or is_of_kind(error, "no-meta-kernel", "python-no-meta-kernel")
            else None
        )


class MetaSubject(WithoutData):
    def __init__(self) -> None:
        super().__init__("meta")

    def observe(self, record: Json) -> list[Json]:
        if not record.get("symbolic") and not any("unbacked" in spec for spec in record["tensors"]):
            return super().observe(record)
        from fakecheck.symbolic import SymbolicSubject  # slow, and the other checks do without it

        return SymbolicSubject(self.device, self._mode_class()).observe_watched(record, self._watcher)

    def _mode_class(self) -> Any:
        return fake_tensor.FakeTensorMode

    @contextlib.contextmanager
    def _inputs(self, record: Json) -> Iterator[list[torch.Tensor]]:
        yield with_history(self._metas(record["tensors"]), record["tensors"])

    def _metas(self, specs: list[Json]) -> list[torch.Tensor]:
        if any(spec["dtype"].startswith("q") for spec in specs):
            raise fake_tensor.UnsupportedFakeTensorException("quantized")
        return make_tensors(bases_of(specs), lambda _: "meta")


class FakeSubject(MetaSubject):
    """FakeTensorMode without its fallback. A call that it caches is made twice, and the answers must be equal."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device
        self._mode = fake_tensor.FakeTensorMode(allow_fallback_kernels=False)

    def _mode_class(self) -> Any:
        return type(self._mode)

    @contextlib.contextmanager
    def _inputs(self, record: Json) -> Iterator[list[torch.Tensor]]:
        specs = record["tensors"]
        if record.get("converted"):
            reals = self._real(specs)
            fakes: list[torch.Tensor] = [self._mode.from_tensor(real, static_shapes=True) for real in reals]
            with self._mode:
                yield fakes
            return
        pairs = zip(self._metas(specs), specs, strict=True)
        bases = [self._fake(meta, spec.get("device", self.device)) for meta, spec in pairs]
        if "calls" not in record and record.get("constants"):
            reals = self._real(bases_of(specs))
            for index in record["constants"]:
                bases[index] = self._constant(reals[index].detach())
        with self._mode:
            yield with_history(bases, specs)

    def _constant(self, real: torch.Tensor) -> torch.Tensor:
        """As `torch.tensor` makes one."""
        with self._mode:
            constant: torch.Tensor = torch.ops.aten.lift_fresh(real)
        return constant

    def _fake(self, meta: torch.Tensor, device: str) -> torch.Tensor:
        return fake_tensor.FakeTensor(self._mode, meta, torch.device(device))

    def _observe_sample(self, sample: Json) -> Json:
        cache = getattr(self._mode, "cache", {})
        cache.clear()
        first = super()._observe_sample(sample)
        if first.get("refused") == "dynamic_output_shape" and not sample["op"].startswith("aten::"):
            return self._with_symbols(sample)
        second = super()._observe_sample(sample) if cache and "outputs" in first and not self._watcher else first
        return first if second == first else {**first, "cached": second}

    def _with_symbols(self, sample: Json) -> Json:
        """A fake kernel that calls `new_dynamic_size` can only answer in a mode with a ShapeEnv."""
        from torch.fx.experimental.symbolic_shapes import ShapeEnv  # slow, and the other subjects do without it

        plain, self._mode = self._mode, fake_tensor.FakeTensorMode(allow_fallback_kernels=False, shape_env=ShapeEnv())
        try:
            return super()._observe_sample(sample)
        finally:
            self._mode = plain


class CppFakeSubject(FakeSubject):
    """PyTorch's own FakeTensor in C++, which only its Python package can make."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        mode = getattr(fake_tensor, "CppFakeTensorMode", None)
        if mode is None:
            raise RuntimeError(f"torch {torch.__version__} has no CppFakeTensorMode. Name a newer one with --python")
        self._mode = mode(allow_fallback_kernels=False)

    def _fake(self, meta: torch.Tensor, device: str) -> torch.Tensor:
        return self._mode.fake_tensor_converter.from_meta_and_device(self._mode, meta, torch.device(device))

    def _observe_sample(self, sample: Json) -> Json:
        """It has no cache to check."""
        return Subject._observe_sample(self, sample)
