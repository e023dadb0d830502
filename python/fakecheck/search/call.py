"""A call as a value that can be changed, compared and sent to a fork."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from fakecheck.codec import DTYPES, FORMATS, SHORT_NAMES, Json
from fakecheck.search.data import Constant, Data, Given, Held, Sizes

HELD_FORMATS = {value: Held(value) for value in FORMATS.values()}


def dense_strides(sizes: Sizes, order: Sequence[int] | None = None) -> Sizes:
    """`order` has the dimensions from the outermost to the innermost."""
    strides, step = [0] * len(sizes), 1
    for dim in reversed(range(len(sizes)) if order is None else order):
        strides[dim] = step
        step *= max(sizes[dim], 1)
    return tuple(strides)


@dataclass(frozen=True)
class Spec:
    """A strided input. Without `strides` it is contiguous."""

    dtype: torch.dtype
    sizes: Sizes
    device: str
    data: Data = Constant(1)
    strides: Sizes | None = None
    offset: int = 0
    requires_grad: bool = False

    @staticmethod
    def of(tensor: torch.Tensor) -> "Spec":
        values = tensor.detach().resolve_conj().resolve_neg().to("cpu", copy=True)
        sizes, strides = tuple(tensor.shape), tensor.stride()
        return Spec(
            tensor.dtype,
            sizes,
            str(tensor.device),
            Given(Held(values)),
            None if strides == dense_strides(sizes) else strides,
            min(int(tensor.storage_offset()), 64),
            tensor.requires_grad,
        )

    @property
    def numel(self) -> int:
        return math.prod(self.sizes)

    @property
    def stride(self) -> Sizes:
        return self.strides or dense_strides(self.sizes)

    @property
    def extent(self) -> int:
        """The elements of its storage."""
        last = sum((size - 1) * step for size, step in zip(self.sizes, self.stride, strict=True))
        return self.offset + (last + 1 if self.numel else 0)

    @property
    def is_plain(self) -> bool:
        return self.strides is None and self.offset == 0

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point or self.dtype.is_complex

    def plain(self) -> "Spec":
        return replace(self, strides=None, offset=0)

    def resized(self, sizes: Sizes) -> "Spec":
        """Dense, with the dimensions in the same order while the rank is the same."""
        if self.strides is None or len(sizes) != len(self.sizes):
            return Spec(self.dtype, sizes, self.device, self.data, None, 0, self.requires_grad)
        order = sorted(range(len(sizes)), key=lambda dim: -(self.stride[dim] or math.inf))
        return replace(self, sizes=sizes, strides=dense_strides(sizes, order), offset=0)

    def make(self) -> torch.Tensor:
        values = self.data.make(self.sizes, self.dtype).to(self.device)
        if self.is_plain and values._base is None:
            return values
        tensor = self._over(torch.zeros(self.extent, dtype=self.dtype, device=self.device))
        first = tuple(slice(1 if step == 0 else None) for step in self.stride)
        tensor[first].copy_(values[first])
        return tensor

    def make_meta(self) -> torch.Tensor:
        if self.offset == 0:
            return torch.empty_strided(self.sizes, self.stride, dtype=self.dtype, device="meta")
        return self._over(torch.empty(self.extent, dtype=self.dtype, device="meta"))

    def _over(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.as_strided(self.sizes, self.stride, self.offset).detach()


class Parameter(NamedTuple):
    """`kind` is the schema's type without `Optional` and `List`, such as "Tensor", "int" or "ScalarType"."""

    name: str
    kind: str
    is_list: bool
    is_optional: bool
    is_written: bool
    is_keyword: bool
    has_default: bool
    default: Any
    length: int | None


@functools.cache
def _dtypes_by_number() -> dict[int, torch.dtype]:
    plain = (dtype for name, dtype in DTYPES.items() if not name.startswith(("q", "c32")))
    return {torch.ops.prim.dtype(torch.empty(0, dtype=dtype, device="cpu")): dtype for dtype in plain}


def _frozen(value: Any, kind: str) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(_frozen(item, kind) for item in value)
    if isinstance(value, torch.Tensor):
        return Spec.of(value) if is_ordinary(value) else Held(value)
    # The dispatcher holds these as numbers.
    if kind == "ScalarType" and isinstance(value, int):
        return _dtypes_by_number()[value]
    if kind == "MemoryFormat" and isinstance(value, int):
        return list(HELD_FORMATS.values())[value]
    if isinstance(value, torch.memory_format):
        return HELD_FORMATS[value]
    if kind == "float" and isinstance(value, int):
        return float(value)
    if value is None or isinstance(value, (bool, int, float, complex, str, torch.dtype, torch.device)):
        return value
    return Held(value)


def is_ordinary(tensor: torch.Tensor) -> bool:
    """Other tensors are passed as they are, and never varied."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and tensor.dtype in SHORT_NAMES
        and not (tensor.is_quantized or tensor.is_nested or tensor.is_meta)
    )


def parameters_of(op: Any) -> tuple[Parameter, ...]:
    def parameter(argument: Any) -> Parameter:
        text = str(argument.real_type)
        kind = text.rstrip("]").rpartition("[")[2].replace("SymInt", "int")
        return Parameter(
            argument.name,
            kind,
            is_list="List[" in text,
            is_optional=text.startswith("Optional["),
            is_written=argument.alias_info is not None and argument.alias_info.is_write,
            is_keyword=argument.kwarg_only,
            has_default=argument.has_default_value(),
            default=_frozen(argument.default_value, kind),
            length=argument.N,
        )

    return tuple(map(parameter, op._schema.arguments))


class Slot(NamedTuple):
    """Where a value is: an argument, an item of it if it is a list, and a dimension of that if a size is meant."""

    argument: int
    item: int | None = None
    dim: int | None = None

    @property
    def place(self) -> "Slot":
        return Slot(self.argument, self.item)


@dataclass(frozen=True, eq=False)
class Call:
    """It has a value for each parameter. Lists are tuples."""

    parameters: tuple[Parameter, ...]
    values: tuple[Any, ...]

    @staticmethod
    def of(op: Any, args: Sequence[Any], kwargs: Json) -> "Call":
        parameters = parameters_of(op)
        positional = [parameter.name for parameter in parameters if not parameter.is_keyword]
        if len(args) > len(positional):
            raise TypeError(f"{op._schema} takes {len(positional)} positional arguments, but got {len(args)}")
        given = dict(zip(positional, args, strict=False))
        for name in kwargs:
            if name in given or all(parameter.name != name for parameter in parameters):
                raise TypeError(f"{op._schema} got a repeated or unknown argument '{name}'")
        given.update(kwargs)

        def value_of(parameter: Parameter) -> Any:
            if parameter.name not in given and not parameter.has_default:
                raise TypeError(f"{op._schema} is missing the argument '{parameter.name}'")
            value = _frozen(given[parameter.name], parameter.kind) if parameter.name in given else parameter.default
            return (value,) * parameter.length if parameter.length and isinstance(value, int) else value

        return Call(parameters, tuple(map(value_of, parameters)))

    @functools.cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for equal calls. The types are there as 1 == 1.0."""
        return self.values, tuple(map(type, self.values))

    @functools.cached_property
    def leaves(self) -> list[tuple[Slot, Any]]:
        found: list[tuple[Slot, Any]] = []
        for position, value in enumerate(self.values):
            if isinstance(value, tuple):
                found += [(Slot(position, item), leaf) for item, leaf in enumerate(value)]
            else:
                found.append((Slot(position), value))
        return found

    @functools.cached_property
    def tensors(self) -> list[tuple[Slot, Spec]]:
        return [(slot, leaf) for slot, leaf in self.leaves if isinstance(leaf, Spec)]

    @property
    def elements(self) -> int:
        return sum(spec.numel for _, spec in self.tensors)

    @property
    def is_empty(self) -> bool:
        return any(spec.numel == 0 for _, spec in self.tensors)

    @functools.cached_property
    def form(self) -> tuple[Any, ...]:
        """Calls of one form have the same slots."""
        return tuple((slot, len(leaf.sizes) if isinstance(leaf, Spec) else type(leaf)) for slot, leaf in self.leaves)

    def dims(self) -> Iterator[Slot]:
        return (Slot(slot.argument, slot.item, dim) for slot, spec in self.tensors for dim in range(len(spec.sizes)))

    def name_of(self, slot: Slot) -> str:
        return self.parameters[slot.argument].name + ("" if slot.item is None else f"[{slot.item}]")

    def __getitem__(self, slot: Slot) -> Any:
        value = self.values[slot.argument]
        value = value if slot.item is None else value[slot.item]
        return value if slot.dim is None else value.sizes[slot.dim]

    def changed(self, changes: dict[Slot, Any]) -> "Call":
        values = list(self.values)
        for (position, item, dim), new in changes.items():
            old = values[position] if item is None else values[position][item]
            if dim is not None:
                new = old.resized((*old.sizes[:dim], new, *old.sizes[dim + 1 :]))
            values[position] = new if item is None else (*values[position][:item], new, *values[position][item + 1 :])
        return Call(self.parameters, tuple(values))

    def mapped(self, change: Callable[[Spec], Spec]) -> "Call":
        return self.changed({slot: change(spec) for slot, spec in self.tensors})

    def filled(self, value: int) -> "Call":
        return self.mapped(lambda spec: replace(spec, data=Constant(value)))

    def without_grad(self) -> "Call":
        return self.mapped(lambda spec: replace(spec, requires_grad=False))

    def arguments(self, make: Callable[[Any], Any]) -> tuple[list[Any], Json]:
        """`args` and `kwargs`. `make` is given each Spec, and each tensor or object of the caller's."""

        def thawed(value: Any) -> Any:
            if isinstance(value, tuple):
                return [thawed(item) for item in value]
            return make(value.value) if isinstance(value, Held) else make(value) if isinstance(value, Spec) else value

        pairs = [(parameter, thawed(value)) for parameter, value in zip(self.parameters, self.values, strict=True)]
        args = [value for parameter, value in pairs if not parameter.is_keyword]
        return args, {parameter.name: value for parameter, value in pairs if parameter.is_keyword}

    def __reduce__(self) -> tuple[Any, ...]:
        return Call, (self.parameters, self.values)
