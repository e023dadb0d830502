"""An overload's parameters and returns as plain data, for the engine, which has no LibTorch to parse a schema with."""

from typing import Any

import torch

from fakecheck.calls import find_op
from fakecheck.codec import FORMATS, Json, encode

# A schema holds a dtype, a layout or a memory format as its number in C++.
_LAYOUTS = ("strided", "sparse_coo", "sparse_csr", "mkldnn", "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged")


def _required(kind: Any) -> Any:
    return kind.getElementType() if kind.kind() == "OptionalType" else kind


def _default(value: Any, kind: str) -> Any:
    if isinstance(value, (list, tuple)):
        return [_default(item, kind) for item in value]
    if value is None:
        return None
    if kind == "ScalarTypeType":
        return encode(torch.ops.aten.empty.memory_format([0], dtype=value, device="meta").dtype)
    if kind == "LayoutType":
        return {"layout": _LAYOUTS[value]}
    return {"memory_format": list(FORMATS)[value]} if kind == "MemoryFormatType" else encode(value)


def _parameter(argument: Any) -> Json:
    """What is false or empty is left out."""
    outer = _required(argument.real_type)
    is_list = outer.kind() == "ListType"
    item = outer.getElementType() if is_list else outer
    alias = argument.alias_info
    facts = {
        "name": argument.name,
        "type": _required(item).kind(),
        "optional": argument.real_type.kind() == "OptionalType",
        "list": is_list,
        "optional_items": item.kind() == "OptionalType",
        "length": argument.N,
        "keyword_only": argument.kwarg_only,
        "out": argument.is_out,
        "written": alias is not None and alias.is_write,
        "aliased": alias is not None,
    }
    parameter = {key: fact for key, fact in facts.items() if fact}
    if argument.has_default_value():
        parameter["default"] = _default(argument.default_value, facts["type"])
    return parameter


def signature_of(name: str) -> Json:
    schema = find_op(name)._schema
    return {"parameters": list(map(_parameter, schema.arguments)), "returns": list(map(_parameter, schema.returns))}
