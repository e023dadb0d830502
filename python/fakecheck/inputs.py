"""Makes a sample's tensors."""

from collections.abc import Callable

import torch

from fakecheck.codec import Json, decode, dtype_named

_INTEGERS = {"qi8": "i8", "qu8": "u8", "qi32": "i32"}
# No kernel fills a tensor of these dtypes, so their memory is made as that of another.
_FILLED_AS = {**_INTEGERS, "f4e2m1fn_x2": "u8"}


def strides_of(spec: Json) -> list[int]:
    if "strides" in spec:
        return list(spec["strides"])
    strides, step = [], 1
    for size in reversed(spec["sizes"]):
        strides.append(step)
        step *= max(size, 1)
    return strides[::-1]


def extent_of(spec: Json) -> int:
    """The least storage that holds the tensor, in elements."""
    if 0 in spec["sizes"]:
        return 0
    return int(
        spec.get("offset", 0) + 1 + sum((n - 1) * step for n, step in zip(spec["sizes"], strides_of(spec), strict=True))
    )


def _plain_dtype(spec: Json) -> torch.dtype:
    return dtype_named(_FILLED_AS.get(spec["dtype"]) or spec["dtype"])


def _owner(specs: list[Json], index: int) -> int:
    while "storage" in specs[index]:
        index = specs[index]["storage"]
    return index


def _memory(spec: Json, size_in_bytes: int, device: str) -> torch.Tensor:
    """A vector over new memory, holding the data unless the device is meta."""
    dtype = _plain_dtype(spec)
    length = -(-size_in_bytes // dtype.itemsize)
    if device == "meta":
        return torch.empty(length, dtype=dtype, device=device)
    data = decode(spec.get("data", []), [], [])
    if not data:
        return torch.ones(length, dtype=dtype).to(device)
    widest = (
        torch.complex128
        if any(isinstance(n, complex) for n in data)
        else torch.float64
        if any(isinstance(n, float) for n in data)
        else torch.int64
    )
    return torch.tensor(data + [1] * (length - len(data)), dtype=widest).to(dtype).to(device)


def _quantized(spec: Json, memory: torch.UntypedStorage) -> torch.Tensor:
    options: Json = {"dtype": dtype_named(spec["dtype"]), "device": memory.device}
    if "axis" not in spec:
        return torch._empty_affine_quantized([0], scale=spec["scale"], zero_point=spec["zero_point"], **options)
    channels = [spec["sizes"][spec["axis"]]]
    scales, zero_points = (
        torch.full(channels, spec["scale"], dtype=torch.float64),
        torch.full(channels, spec["zero_point"]),
    )
    return torch._empty_per_channel_affine_quantized(
        spec["sizes"], scales=scales, zero_points=zero_points, axis=spec["axis"], **options
    )


def _strided(spec: Json, memory: torch.UntypedStorage) -> torch.Tensor:
    if spec["dtype"] in _INTEGERS:
        tensor = _quantized(spec, memory)
    else:
        tensor = torch.empty(0, dtype=dtype_named(spec["dtype"]), device=memory.device)
    # Below Python's own kernels, which are what is being checked.
    with torch._C._DisablePythonDispatcher():
        tensor.set_(memory, spec.get("offset", 0), spec["sizes"], strides_of(spec))
    if spec.get("conj"):
        torch._C._set_conj(tensor, True)
    if spec.get("neg"):
        torch._C._set_neg(tensor, True)
    return tensor


def _sparse(spec: Json, parts: list[torch.Tensor]) -> torch.Tensor:
    options = {"size": spec["sizes"], "device": parts[-1].device, "check_invariants": False}
    if spec["layout"] == "sparse_coo":
        return torch.sparse_coo_tensor(parts[0], parts[1], is_coalesced=spec.get("coalesced", False), **options)
    return torch.sparse_compressed_tensor(
        parts[0], parts[1], parts[2], layout=getattr(torch, spec["layout"]), **options
    )


def make_tensors(specs: list[Json], device_of: Callable[[Json], str]) -> list[torch.Tensor]:
    """Without their history. On the meta device they have no data."""
    needed = [0] * len(specs)
    for index, spec in enumerate(specs):
        elements = (
            0 if "parts" in spec else max(extent_of(spec), spec.get("storage_size", 0), len(spec.get("data", ())))
        )
        owner = _owner(specs, index)
        needed[owner] = max(needed[owner], elements * _plain_dtype(spec).itemsize)
    tensors: list[torch.Tensor] = []
    for spec, size_in_bytes in zip(specs, needed, strict=True):
        if "parts" in spec:
            tensors.append(_sparse(spec, make_tensors(spec["parts"], device_of)))
        else:
            sharer = tensors[spec["storage"]] if "storage" in spec else _memory(spec, size_in_bytes, device_of(spec))
            tensors.append(_strided(spec, sharer.untyped_storage()))
    return tensors


def bases_of(specs: list[Json]) -> list[Json]:
    """With a vector over its memory in place of each view."""
    return [
        {**spec, "sizes": [max(extent_of(spec), spec.get("storage_size", 0))], "strides": [1], "offset": 0}
        if spec.get("view")
        else spec
        for spec in specs
    ]


def with_history(bases: list[torch.Tensor], specs: list[Json]) -> list[torch.Tensor]:
    """`bases` were made from `bases_of(specs)`."""
    tensors = []
    for base, spec in zip(bases, specs, strict=True):
        if spec.get("requires_grad"):
            base.requires_grad_()
        is_view = spec.get("view")
        tensors.append(base.as_strided(spec["sizes"], strides_of(spec), spec.get("offset", 0)) if is_view else base)
    return tensors


def make_inputs(specs: list[Json], device_of: Callable[[Json], str]) -> list[torch.Tensor]:
    return with_history(make_tensors(bases_of(specs), device_of), specs)
