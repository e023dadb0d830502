"""Makes a call on real tensors and on fake ones. This runs in the fork."""

import contextlib
import dis
import functools
import mmap
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import LocalSource
from torch._library import fake_class_registry, fake_impl
from torch._subclasses import fake_tensor
from torch.fx.experimental import symbolic_shapes

from fakecheck.calls import InputsBefore, flatten
from fakecheck.codec import Json
from fakecheck.search.call import Call, Spec
from fakecheck.search.hints import Hints, is_the_ops
from fakecheck.search.symbols import Symbols

_NO_KERNEL = ("no fake impl", "There was no fake", "no abstract impl", "with Meta tensors", "the 'Meta' backend")


@dataclass
class Answer:
    """`real` and `fake` are observations. `fake` is None unless it was asked for and the real kernel answered."""

    real: Json
    fake: Json | None = None
    seconds: float = 0.0
    # For each return, its length if it is a list.
    lengths: tuple[int | None, ...] = ()
    # The positions, among the call's tensors, of those whose elements changed.
    written: tuple[int, ...] = ()
    # The fake kernel's error comes from a check of its own: the op doesn't claim the call.
    rejected: bool = False
    # The lines of the user's code that an error came through.
    lines: tuple[int, ...] = ()
    # The fake kernel leaves a size to the data, so any real one in its range agrees.
    by_data: bool = False
    # Of a symbolic call: the expressions of input sizes that its guards make constants.
    pins: dict[str, int] = field(default_factory=dict)

    @property
    def is_valid(self) -> bool:
        return "outputs" in self.real and not self.rejected

    @property
    def error(self) -> str:
        return str(self.real.get("error") or (self.fake or {}).get("error", ""))


def text_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()[:1500]}".removesuffix(": ")


def _is_own_check(error: Exception) -> bool:
    """`raise`, `assert` or `torch._check` in the kernel itself. Of a kernel in C++, any error."""
    steps, step = [], error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    own = [position for position, each in enumerate(steps) if is_the_ops(each.tb_frame.f_code)]
    if not own:
        return True
    if own[-1] + 1 < len(steps):
        return steps[own[-1] + 1].tb_frame.f_code.co_name.startswith(("_check", "_assert"))
    return dis.opname[steps[-1].tb_frame.f_code.co_code[steps[-1].tb_lasti]] == "RAISE_VARARGS"


def _lines_of(error: Exception) -> tuple[int, ...]:
    return tuple(line for frame, line in traceback.walk_tb(error.__traceback__) if is_the_ops(frame.f_code))


def _refusal_in(error: Exception) -> str | None:
    if isinstance(error, fake_tensor.UnsupportedOperatorException) or any(sign in str(error) for sign in _NO_KERNEL):
        return "unsupported"
    if isinstance(error, fake_tensor.DynamicOutputShapeException):
        return "dynamic_output_shape"
    if isinstance(error, (fake_tensor.DataDependentOutputException, symbolic_shapes.GuardOnDataDependentSymNode)):
        return "data_dependent_output"
    return None


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


@functools.lru_cache(maxsize=4)
def _function_in(source: str) -> Callable[..., Any]:
    scope: Json = {}
    exec(compile(source, "<suggested>", "exec"), scope)
    return scope["fake"]  # type: ignore[no-any-return]


def new_mode() -> fake_tensor.FakeTensorMode:
    mode = fake_tensor.FakeTensorMode(
        allow_fallback_kernels=False, shape_env=symbolic_shapes.ShapeEnv(duck_shape=False)
    )
    mode.cache_enabled = False
    return mode


class Inputs:
    """The arguments of one call. `tensors` has those made from a Spec, and then the caller's others."""

    def __init__(self, call: Call, make: Callable[[Spec], torch.Tensor], pass_on: Callable[[Any], Any]) -> None:
        made: list[torch.Tensor] = []
        others: list[Any] = []

        def keep(value: Any) -> Any:
            kept = made if isinstance(value, Spec) else others
            kept.append(make(value) if isinstance(value, Spec) else pass_on(value))
            return kept[-1]

        self.args, self.kwargs = call.arguments(keep)
        self.made = made
        self.tensors = made + [other for other in others if isinstance(other, torch.Tensor)]

    @staticmethod
    def real(call: Call, *, contiguous: bool = False) -> "Inputs":
        def copied(value: Any) -> Any:
            if isinstance(value, torch.Generator):
                return value.clone_state()
            return value.detach().clone() if isinstance(value, torch.Tensor) else value

        def packed(spec: Spec) -> torch.Tensor:
            return spec.make().clone(memory_format=torch.contiguous_format)

        return Inputs(call, packed if contiguous else Spec.make, copied)

    @staticmethod
    def fake(call: Call, mode: fake_tensor.FakeTensorMode, *, symbolic: bool = False) -> "Inputs":
        names = (call.name_of(slot) for slot, _ in call.tensors)

        def make(spec: Spec) -> torch.Tensor:
            # Given a source, the conversion would read the value of a 0-dim tensor.
            source = LocalSource(next(names, "nested"))
            if symbolic and spec.sizes:
                return mode.from_tensor(spec.make(), static_shapes=False, source=source)
            return fake_tensor.FakeTensor(mode, spec.make_meta(), torch.device(spec.device))

        def converted(value: Any) -> Any:
            if isinstance(value, torch.ScriptObject):
                return fake_class_registry.maybe_to_fake_obj(mode, value)
            return mode.from_tensor(value.detach(), static_shapes=True) if isinstance(value, torch.Tensor) else value

        return Inputs(call, make, converted)


class Trial:
    def __init__(self, op: Any) -> None:
        self.op = op
        # Shared with the fork: 1 while it is on the fake side, so that a crash is blamed on the right kernel.
        self.on_fake_side = mmap.mmap(-1, 1)

    @functools.cached_property
    def _mode(self) -> fake_tensor.FakeTensorMode:
        return new_mode()

    def outputs(self, returned: Any) -> list[Any]:
        return flatten(returned) if self.op._schema.returns else []

    def real(self, call: Call) -> Answer:
        self.on_fake_side[0] = 0
        started = time.process_time()
        try:
            inputs = Inputs.real(call)
            before = InputsBefore(inputs.tensors)
            copies = [bytes_of(tensor).clone() for tensor in inputs.made]
            returned = self.op(*inputs.args, **inputs.kwargs)
            observation = before.observation_of(self.outputs(returned))
        except Exception as error:
            return Answer({"error": text_of(error)}, seconds=time.process_time() - started, lines=_lines_of(error))
        count = len(self.op._schema.returns)
        returns = [returned][:count] if count < 2 else returned
        return Answer(
            observation,
            seconds=time.process_time() - started,
            lengths=tuple(len(each) if isinstance(each, (list, tuple)) else None for each in returns),
            written=tuple(n for n, copy in enumerate(copies) if not torch.equal(copy, bytes_of(inputs.made[n]))),
        )

    def both(self, call: Call, symbolic: bool = False, source: str | None = None, always: bool = False) -> Answer:
        """`source` defines a `fake` to take the registered one's place. With `always`, invalid calls reach it too."""
        answer = self.real(call)
        if not answer.is_valid and not always:
            return answer
        self.on_fake_side[0] = 1
        mode = new_mode() if symbolic else self._mode
        try:
            inputs = Inputs.fake(call, mode, symbolic=symbolic)
            symbols = Symbols(mode, call, inputs.made if symbolic else [])
            before = InputsBefore(inputs.tensors)
            with self.faking(mode, symbolic=symbolic):
                kernel = _function_in(source) if source else self.op
                outputs = self.outputs(kernel(*inputs.args, **inputs.kwargs))
            answer.fake = symbols.evaluated(before.observation_of(outputs), answer.real)
            answer.by_data = symbols.by_data
            answer.pins = symbols.pins() if symbolic else {}
        except Exception as error:
            reason = _refusal_in(error)
            answer.fake = {"refused": reason, "why": text_of(error)} if reason else {"error": text_of(error)}
            answer.rejected = not reason and not source and _is_own_check(error)
            answer.lines = answer.lines or _lines_of(error)
        return answer

    @contextlib.contextmanager
    def faking(self, mode: fake_tensor.FakeTensorMode, *, symbolic: bool = False) -> Iterator[None]:
        """Some errors under a dispatch mode would leave autograd's keys excluded, for every later call."""
        assert mode.shape_env is not None
        with (
            torch._C._PreserveDispatchKeyGuard(),
            mode,
            enable_python_dispatcher() if symbolic else contextlib.nullcontext(),
            fake_impl.set_ctx_getter(lambda: fake_impl.FakeImplCtx(mode, self.op)),
        ):
            yield
        mode.shape_env.pending_fresh_unbacked_symbols.clear()

    def hints(self, call: Call, with_fake: bool) -> Hints:
        return Hints.in_run_of(lambda: self.both(call) if with_fake else self.real(call))
