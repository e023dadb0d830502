"""Between the sample format and torch's values."""

import enum
import math
from typing import Any

import torch

Json = dict[str, Any]

_DTYPE_NAMES = {
    "b8": "bool", "u8": "uint8", "u16": "uint16", "u32": "uint32", "u64": "uint64",
    "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64",
    "f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64",
    "c32": "complex32", "c64": "complex64", "c128": "complex128",
    "f8e4m3fn": "float8_e4m3fn", "f8e5m2": "float8_e5m2", "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz", "f8e8m0fnu": "float8_e8m0fnu", "f4e2m1fn_x2": "float4_e2m1fn_x2",
    "qi8": "qint8", "qu8": "quint8", "qi32": "qint32", "qu4x2": "quint4x2", "qu2x4": "quint2x4",
}  # fmt: skip
# An older torch lacks some of these.
DTYPES: dict[str, torch.dtype] = {
    short: getattr(torch, name) for short, name in _DTYPE_NAMES.items() if hasattr(torch, name)
}
SHORT_NAMES = {dtype: short for short, dtype in DTYPES.items()}
FORMATS = {
    "contiguous": torch.contiguous_format,
    "preserve": torch.preserve_format,
    "channels_last": torch.channels_last,
    "channels_last_3d": torch.channels_last_3d,
}


class MalformedError(Exception):
    """This torch can't make the call at all."""


class Symbolic(str):
    """The text of a SymInt, SymFloat or SymBool, which keeps its expression so that it can be evaluated later."""

    expr: Any
    kind: type

    @staticmethod
    def of(number: Any) -> "Symbolic":
        text = Symbolic(number)
        text.expr, text.kind = number.node.expr, number.node.pytype
        return text


def dtype_named(name: str) -> torch.dtype:
    if name not in DTYPES:
        raise MalformedError(f"this torch has no dtype {name}")
    return DTYPES[name]


def decode(value: Any, tensors: list[torch.Tensor], results: list[list[Any]]) -> Any:
    """An argument. `results` holds the outputs of a program's earlier calls."""
    if isinstance(value, list):
        return [decode(item, tensors, results) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, held),) = value.items()
    if tag == "t":
        return tensors[held]
    if tag == "r":
        return results[held[0]][held[1]]
    if tag == "complex":
        return complex(*decode(held, tensors, results))
    readers: dict[str, Any] = {
        "dtype": dtype_named,
        "device": torch.device,
        "float": float,
        "memory_format": FORMATS.get,
    }
    return getattr(torch, held) if tag == "layout" else readers[tag](held)


def encode(value: Any) -> Any:
    """Anything but a tensor or a list."""
    if isinstance(value, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return Symbolic.of(value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, complex):
        return {"complex": [encode(value.real), encode(value.imag)]}
    if isinstance(value, torch.dtype):
        return {"dtype": SHORT_NAMES[value]}
    if isinstance(value, torch.device):
        return {"device": str(value)}
    if isinstance(value, torch.layout):
        return {"layout": str(value).removeprefix("torch.")}
    if isinstance(value, torch.memory_format):
        return {"memory_format": next(name for name, known in FORMATS.items() if known == value)}
    if isinstance(value, enum.Enum):
        return value.value
    return value if value is None or isinstance(value, (bool, int, float, str)) else type(value).__name__


def _extent(number: Any) -> int | str:
    return number if isinstance(number, int) else Symbolic.of(number)


def parts_of(sparse: torch.Tensor) -> list[torch.Tensor]:
    """Its indices, and then its values."""
    if sparse.layout == torch.sparse_coo:
        return [sparse._indices(), sparse._values()]
    if sparse.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [sparse.crow_indices(), sparse.col_indices(), sparse.values()]
    return [sparse.ccol_indices(), sparse.row_indices(), sparse.values()]


def is_sparse(tensor: torch.Tensor) -> bool:
    return tensor.layout != torch.strided and str(tensor.layout).startswith("torch.sparse")


def _describe_sparse(tensor: torch.Tensor) -> Json:
    parts = parts_of(tensor)
    first, values = parts[0], parts[-1]
    info = {
        "sparse_dim": tensor.sparse_dim(),
        "dense_dim": tensor.dense_dim(),
        "index_dtype": SHORT_NAMES[first.dtype],
        "nnz": _extent(parts[-2].shape[-1]),
        "coalesced": tensor.is_sparse and tensor.is_coalesced(),
    }
    if tensor.layout in (torch.sparse_bsr, torch.sparse_bsc):
        info["block"] = list(values.shape[first.dim() : first.dim() + 2])
    return info


def _describe_quantized(tensor: torch.Tensor) -> Json:
    try:
        scheme = str(tensor.qscheme()).removeprefix("torch.")
    except RuntimeError:
        return {"qscheme": "unknown"}
    if scheme.startswith("per_tensor"):
        return {"qscheme": scheme, "scale": encode(tensor.q_scale()), "zero_point": tensor.q_zero_point()}
    return {"qscheme": scheme, "axis": tensor.q_per_channel_axis()}


def describe(tensor: torch.Tensor) -> Json:
    """An observation's tensor, without `storage` and `is`."""
    info: Json = {
        "dtype": SHORT_NAMES[tensor.dtype],
        "sizes": [],
        "strides": [],
        "offset": 0,
        "device": str(tensor.device),
    }
    if tensor.is_nested:
        return info
    info["sizes"] = [_extent(size) for size in tensor.shape]
    if tensor.layout != torch.strided:
        return {**info, **encode(tensor.layout), **(_describe_sparse(tensor) if is_sparse(tensor) else {})}
    info["strides"] = [_extent(stride) for stride in tensor.stride()]
    info["offset"] = _extent(tensor.storage_offset())
    if tensor.is_conj():
        info["conj"] = True
    if tensor.is_neg():
        info["neg"] = True
    return {**info, **_describe_quantized(tensor)} if tensor.is_quantized else info


def memory_of(tensor: torch.Tensor) -> torch.UntypedStorage | None:
    if is_sparse(tensor):
        return (tensor._values() if tensor.is_sparse else tensor.values()).untyped_storage()
    return tensor.untyped_storage() if tensor.layout == torch.strided else None
