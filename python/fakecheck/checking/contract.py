"""The rest of an op's contract: symbolic sizes, declared mutations, values under other strides, and the backward."""

import random
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from fakecheck.checking.answers import AnswerJudge
from fakecheck.checking.experiments import GRADIENTS, Backward
from fakecheck.checking.findings import Finding, Outcome
from fakecheck.search.call import Call, Slot, Spec
from fakecheck.search.changes import is_like
from fakecheck.search.data import EXTREME, Between, Normal
from fakecheck.search.explorer import Explorer
from fakecheck.search.fork import CrashError
from fakecheck.search.layouts import laid_out
from fakecheck.search.prober import Prober
from fakecheck.search.ties import Family

_NO_BACKWARD = re.compile(r"no autograd formula|not (implemented|supported|differentiable)|NotImplementedError")
_AUTOGRAD_KEYS = ("Autograd", "AutogradCPU", "AutogradCUDA", "CompositeImplicitAutograd")
_SMALL, _LARGE = 1 << 12, 1 << 16
_QUICK_SECONDS = 0.02


def _one_of_each(calls: Iterable[Call], trait: Callable[[Call], Hashable], most: int) -> list[Call]:
    firsts: dict[Hashable, Call] = {}
    for call in calls:
        firsts.setdefault(trait(call), call)
    return list(firsts.values())[:most]


def _options(call: Call) -> Hashable:
    return call.form, tuple(leaf for _, leaf in call.leaves if isinstance(leaf, (bool, str)))


def _layouts(call: Call) -> Hashable:
    def layout(spec: Spec) -> Hashable:
        order = sorted(range(len(spec.sizes)), key=lambda dim: spec.stride[dim])
        return tuple(order), spec.offset > 0, spec.extent > spec.numel, spec.stride[-1:] == (1,), 0 in spec.stride

    return tuple(layout(spec) for _, spec in call.tensors)


def _has_more_dims(call: Call, example: Call) -> bool:
    """Whether it is like the example, but for leading dimensions of its first tensor and of those like it."""
    if not example.tensors or [slot for slot, _ in call.tensors] != [slot for slot, _ in example.tensors]:
        return False
    ranks = [(slot, len(spec.sizes), len(call[slot].sizes)) for slot, spec in example.tensors]
    _, old, new = ranks[0]
    cut = {slot: call[slot].resized(call[slot].sizes[new - old :]) for slot, *own in ranks if own == [old, new]}
    return new > old > 0 and is_like(call.changed(cut), example)


def _with_normal_data(call: Call, seed: int) -> Call:
    floats = [(slot, spec) for slot, spec in call.tensors if spec.is_float]
    return call.changed({slot: replace(spec, data=Normal(seed + n)) for n, (slot, spec) in enumerate(floats)})


class Contract:
    """Each method checks some of the calls that the search found, and in which the plain check found nothing."""

    def __init__(self, prober: Prober, explorer: Explorer, judge: AnswerJudge, outcome: Outcome) -> None:
        self._prober, self._explorer, self._judge, self._outcome = prober, explorer, judge, outcome
        self._op = prober.trial.op
        self._tolerances: tuple[float | None, float | None] = (None, None)

    def _is_sound(self, call: Call) -> bool:
        answer = self._prober(call)
        return answer.is_valid and "outputs" in (answer.fake or ()) and not self._judge.plain(call)

    def _small_calls(self) -> list[Call]:
        return [call for call, _ in self._prober.valid() if 0 < call.elements <= _SMALL and not call.is_empty]

    def _longest_calls(self, is_wanted: Callable[[Call], bool]) -> list[Call]:
        """For each dimension, the one in which it is longest."""
        longest: dict[Slot, Call] = {}
        for call, answer in self._prober.valid():
            if call.elements <= _LARGE and answer.seconds < _QUICK_SECONDS and not call.is_empty and is_wanted(call):
                longest |= {
                    dim: call for dim in call.dims() if call[dim] > longest.get(dim, call)[dim] or dim not in longest
                }
        return list(dict.fromkeys(longest.values()))[:8]

    def _ask(self, method: str, *args: Any) -> Any:
        try:
            return self._prober.ask(method, *args)
        except CrashError as crash:
            return crash

    def symbolic(self) -> Iterator[Finding]:
        families = sorted(self._explorer.families, key=lambda family: not self._judge.is_usual(family.root))
        firsts = [(call, family) for family in families[:16] for call in (family.spread(), family.root)]
        owners = {call.key: family for call, family in firsts}
        calls = _one_of_each((call for call, _ in firsts if self._is_sound(call)), _options, 6)
        strided = [call for call in self._small_calls() if not all(spec.is_plain for _, spec in call.tensors)]
        is_reported = False
        for call in [*calls, *filter(self._is_sound, strided[:1])]:
            self._outcome.checked["with symbolic sizes"] += 1
            answer = self._prober.answer("both", call, True)
            yield from self._of_symbols(call, answer)
            if answer.pins and not is_reported and call.key in owners:
                for finding in self._specialised(owners[call.key], call, answer.pins):
                    is_reported = True
                    yield finding

    def _of_symbols(self, call: Call, answer: Any = None) -> list[Finding]:
        if not self._is_sound(call):
            return []
        found = self._judge.differences(call, answer or self._prober.answer("both", call, True))
        for finding in found:
            finding.headline += " when sizes are symbolic, as under torch.compile(dynamic=True)"
            finding.test = self._of_symbols
        return found

    def _specialised(self, family: Family, call: Call, pins: dict[str, int]) -> Iterator[Finding]:
        """Pinned to whatever it is, at sizes that no list of supported ones has. A branch on one size is no fault."""
        for tie in family.dim_ties:
            if any(slot.dim is None for slot in tie.slots):
                continue  # an integer argument fixes it
            others = [family.sized(call, [(tie, tie.size_in(call) * factor)]) for factor in (7, 11)]
            lengths = self._prober(call).lengths
            if not all(self._is_sound(other) and self._prober(other).lengths == lengths for other in others):
                continue  # the real kernel needs this size, or the number of its outputs does
            later = [self._prober.answer("both", other, True).pins for other in others]
            for size, value in pins.items():
                if len({value, *(each.get(size, value) for each in later)}) == 3:
                    rows = [
                        ("real", f"takes any {size}"),
                        ("fake", f"adds the guard {size} == {value}, so torch.compile recompiles for each new size."),
                        ("", "int(), len(), range() and hashing a size all do this."),
                    ]
                    yield Finding("specialised", call, rows, "the fake kernel specializes a dynamic size")
                    return

    def mutations(self) -> Iterator[Finding]:
        for position, parameter in enumerate(self._explorer.families[0].root.parameters):
            if not parameter.is_written or self._is_ever_written(position):
                continue
            given = [call for call in self._small_calls() if any(s.argument == position for s, _ in call.tensors)]
            for call in _one_of_each(given, _options, 16):
                for other in self._with_other_data(call, position):
                    self._prober(other)
            if given and not self._is_ever_written(position):
                rows = [("real", f"never changes {parameter.name}, on any data"), ("schema", str(self._op._schema))]
                shown = next(filter(self._prober.takes, (given[0].filled(1), given[0].filled(0))), given[0])
                yield Finding("schema", shown, rows, "a mutation is declared, but never happens")

    def _is_ever_written(self, position: int) -> bool:
        return any(
            number < len(call.tensors) and call.tensors[number][0].argument == position
            for call, answer in self._prober.valid()
            for number in (*answer.written, *map(int, answer.real.get("changed", ())))
        )

    def _with_other_data(self, call: Call, position: int) -> Iterator[Call]:
        def own(data: Any) -> dict[Slot, Spec]:
            return {slot: replace(spec, data=data) for slot, spec in call.tensors if slot.argument == position}

        extreme = call.mapped(lambda spec: replace(spec, data=EXTREME) if spec.is_float else spec)
        yield from (extreme, extreme.changed(own(Between(0, 0, 0))), call.changed(own(Between(-100, 100, 0))))
        yield _with_normal_data(call, 0)

    def values(self, atol: float | None, rtol: float | None) -> Iterator[Finding]:
        self._tolerances = atol, rtol
        calls = [call for call in self._small_calls() if not all(spec.is_plain for _, spec in call.tensors)]
        usual = [call for call in calls if self._judge.is_usual(call)]
        longest = self._longest_calls(self._judge.is_usual)
        long = [call.mapped(partial(laid_out, layout=to)) for call in longest for to in ("transposed", "sliced")]
        for call in dict.fromkeys([*_one_of_each(usual, _layouts, 24), *_one_of_each(usual, _options, 12), *long]):
            normal = _with_normal_data(call, 0)
            yield from self._of_values(normal if self._prober.takes(normal) else call, count=True)

    def _of_values(self, call: Call, *, count: bool = False) -> list[Finding]:
        if not self._prober.takes(call):
            return []
        text = self._ask("values", call, *self._tolerances)
        if count and isinstance(text, str):
            self._outcome.checked["for values"] += 1
        elif count:
            self._outcome.left_out["whose values are random or need their strides"] += 1
        if not isinstance(text, str) or not text:
            return []
        # Rounding that tips a comparison doesn't do so again on other data.
        other = _with_normal_data(call, 100)
        if self._prober.takes(other) and not self._ask("values", other, *self._tolerances):
            return []
        headline = "the real kernel's values change with the strides of its inputs"
        return [Finding("values", call, [("real", text)], headline, self._of_values)]

    def backward(self) -> Iterator[Finding]:
        example = self._judge.examples[0] if self._judge.examples else self._explorer.families[0].root
        wanted = {slot.argument for call in self._judge.examples for slot, spec in call.tensors if spec.requires_grad}
        omitted = {position for position, value in enumerate(example.values) if value is None}

        def with_grad(call: Call, arguments: set[int] | None = None) -> Call:
            def needs(slot: Slot, spec: Spec) -> bool:
                is_chosen = slot.argument in (arguments or wanted | omitted) or not (arguments or wanted)
                return spec.is_float and is_chosen and not call.parameters[slot.argument].is_written

            return call.changed({slot: replace(spec, requires_grad=needs(slot, spec)) for slot, spec in call.tensors})

        first = with_grad(self._explorer.families[0].root)
        result = self._backward(first, "contiguous", fake_too=False)
        if not any(torch._C._dispatch_has_kernel_for_dispatch_key(self._op.name(), key) for key in _AUTOGRAD_KEYS):
            if wanted and result.ran:
                rows = [("real", "an output requires grad, but no kernel is registered at an Autograd key")]
                yield Finding("backward-error", first, rows, "the op has no backward", after=("out.sum().backward()",))
            return
        if not result.ran or (not wanted and _NO_BACKWARD.search(result.real_error)):
            return
        rng = random.Random(0)
        calls = [call for call in self._small_calls() if is_like(call, example, any_dtype=True)]
        usual = [call for call in calls if is_like(call, example) and self._is_sound(call)]
        uniform = [call for call in calls if len({spec.dtype for _, spec in call.tensors if spec.is_float}) == 1]
        family = self._explorer.families[0]
        spread = family.spread() if self._is_sound(family.spread()) else family.root
        for gradient in GRADIENTS:
            yield from self._of_backward(with_grad(spread), gradient, fake_too=gradient == "contiguous", count=True)
        for slot in dict.fromkeys(slot.argument for slot, spec in with_grad(spread).tensors if spec.requires_grad):
            yield from self._of_backward(with_grad(spread, {slot}), "contiguous", fake_too=False, count=True)
        chosen = [*_one_of_each(usual, _options, 8), *_one_of_each(usual, _layouts, 6)]
        chosen += [*rng.sample(usual, min(len(usual), 12)), *self._longest_calls(lambda call: is_like(call, example))]
        batched = (call for call in self._small_calls() if self._is_batched(call, example))
        chosen += _one_of_each(batched, _options, 2)
        chosen += _one_of_each(filter(self._keeps_integers(example), uniform), lambda call: call.tensors[0][1].dtype, 4)
        for number, call in enumerate(dict.fromkeys(chosen)):
            gradient = rng.choice(list(GRADIENTS))
            yield from self._of_backward(with_grad(call), gradient, fake_too=number < 3, count=True)

    def _is_batched(self, call: Call, example: Call) -> bool:
        """An output has more dimensions too. A kernel that doesn't check its ranks merely ignores them."""

        def ranks(each: Call) -> int:
            outputs = self._prober(each.without_grad()).real.get("outputs", ())
            return sum(len(output["sizes"]) for output in outputs if isinstance(output, dict) and "sizes" in output)

        return _has_more_dims(call, example) and ranks(call) > ranks(example)

    @staticmethod
    def _keeps_integers(example: Call) -> Callable[[Call], bool]:
        floats = [spec.is_float for _, spec in example.tensors]
        return lambda call: [spec.is_float for _, spec in call.tensors] == floats

    def _backward(self, call: Call, gradient: str, *, fake_too: bool) -> Backward:
        result = self._ask("backward", call, gradient, fake_too)
        if isinstance(result, CrashError):
            side = "fake_error" if self._prober.trial.on_fake_side[0] else "real_error"
            return replace(Backward(ran=True), **{side: f"crash: {result}"})  # type: ignore[arg-type]
        if "autograd's threading" in result.real_error:  # this process has run a backward beside a GPU
            result = self._prober.fork.ask_here("backward", call, gradient, fake_too)
        assert isinstance(result, Backward)
        return result

    def _of_backward(self, call: Call, gradient: str, *, fake_too: bool, count: bool = False) -> list[Finding]:
        if not any(spec.requires_grad for _, spec in call.tensors) or not self._is_sound(call.without_grad()):
            return []
        result = self._backward(call, gradient, fake_too=fake_too)
        self._outcome.checked["with their backward"] += count and result.ran
        found = []
        if result.real_error:
            found.append(Finding("backward-error", call, [("real", result.real_error)], "the backward raises"))
        for sample, answer in result.inner:
            for finding in self._judge.differences(call, answer, sample) if answer.fake else ():
                found.append(replace(finding, headline=f"in the backward, for {sample['op']}, {finding.headline}"))
        if result.fake_error and not found:
            rows = [("real", "the backward runs"), ("fake", result.fake_error)]
            found.append(Finding("backward-error", call, rows, "the backward raises on fake tensors"))
        is_one = self._prober(call.without_grad()).lengths == (None,)
        outputs = "[out]" if is_one else "[out for out in out if getattr(out, 'requires_grad', False)]"
        after = (f"outs = {outputs}", f"torch.autograd.backward(outs, [{GRADIENTS[gradient]} for out in outs])")
        for finding in found:
            finding.after = (f"out.backward({GRADIENTS[gradient]})",) if is_one else after
            finding.test = lambda smaller: self._of_backward(smaller, gradient, fake_too=fake_too)
        return found
