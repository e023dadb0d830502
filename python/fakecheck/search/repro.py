"""A call as Python that needs only torch."""

import keyword
import math
from typing import Any

import torch

from fakecheck.search.call import Call, Parameter, Spec
from fakecheck.search.data import Constant, Held, Normal


def variable_for(parameter: Parameter) -> str:
    is_taken = keyword.iskeyword(parameter.name) or parameter.name in ("torch", "len", "range", "sum", "list")
    return parameter.name + "_" * is_taken


def literal(value: Any) -> str:
    if isinstance(value, Held):
        is_named = isinstance(value.value, (torch.memory_format, torch.layout))
        return str(value.value) if is_named else f"your_{type(value.value).__name__.lower()}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return f'torch.device("{value}")' if isinstance(value, torch.device) else repr(value)


def _tensor(spec: Spec) -> str:
    dtype = f", dtype={spec.dtype}" * (spec.dtype != torch.float32)
    device = f', device="{spec.device}"' * (spec.device != "cpu")
    if isinstance(spec.data, Constant) and spec.data.value in (0, 1):
        text = f"torch.{('zeros', 'ones')[spec.data.value]}({spec.sizes}{dtype}{device})"
    elif isinstance(spec.data, Normal) and spec.numel > 6:
        text = f"torch.randn({spec.sizes}, generator=torch.Generator().manual_seed({spec.data.seed}))"
        text += f".mul({spec.data.scale})" * (spec.data.scale != 1)
        text += f".to({(dtype + device)[2:]})" * bool(dtype or device)
    else:
        values = spec.data.make(spec.sizes, spec.dtype).tolist()
        text = f"torch.tensor({literal(values)}{dtype}{device})" + f".view({spec.sizes})" * (spec.numel == 0)
    if spec.strides and isinstance(spec.data, Constant) and spec.extent == spec.numel and 0 not in spec.strides:
        text += f".as_strided({spec.sizes}, {spec.strides})"
    elif not spec.is_plain:
        memory = f"torch.zeros({spec.extent}{dtype}{device})"
        sizes = tuple(min(size, 1) if step == 0 else size for size, step in zip(spec.sizes, spec.stride, strict=True))
        first = f"[{', '.join(':1' if step == 0 else ':' for step in spec.stride)}]" * (sizes != spec.sizes)
        offset = f", {spec.offset}" * (spec.offset != 0)
        text = f"{memory}.as_strided({sizes}, {spec.stride}{offset}).copy_({text}{first})"
        text += f".expand({spec.sizes})" * (sizes != spec.sizes)
    return text + ".requires_grad_()" * spec.requires_grad


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    return _tensor(value) if isinstance(value, Spec) else literal(value)


def python_of(op: Any, call: Call) -> list[str]:
    """Lines, of which the last is the call as an expression."""
    lines, arguments = [], []
    for position, (parameter, value) in enumerate(zip(call.parameters, call.values, strict=True)):
        text = _value(value)
        if any(slot.argument == position for slot, _ in call.tensors):
            lines.append(f"{variable_for(parameter)} = {text}")
            text = variable_for(parameter)
        if not parameter.is_keyword:
            arguments.append(text)
        elif not parameter.has_default or value != parameter.default:
            is_word = keyword.iskeyword(parameter.name)
            arguments.append(f"**{{{parameter.name!r}: {text}}}" if is_word else f"{parameter.name}={text}")
    return [*lines, f"torch.ops.{str(op).removesuffix('.default')}({', '.join(arguments)})"]
