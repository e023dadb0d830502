"""Between calls and the sample format."""

from typing import Any

import torch

from fakecheck.calls import find_op
from fakecheck.codec import SHORT_NAMES, Json, decode
from fakecheck.inputs import make_tensors
from fakecheck.recorder import sample_of
from fakecheck.search.call import Call, Spec


def name_of(op: Any) -> str:
    return str(op.name())


def dtype_of(call: Call) -> str:
    """The dtype that lists file it under."""
    dtypes = [spec.dtype for _, spec in call.tensors] + [leaf for leaf in call.values if isinstance(leaf, torch.dtype)]
    return SHORT_NAMES.get(dtypes[0], "f32") if dtypes else "f32"


def outline_of(op: Any, call: Call) -> Json:
    """A sample with its tensors' metadata alone, which is all that a comparison needs."""
    tensors = [
        {"dtype": SHORT_NAMES[spec.dtype], "sizes": spec.sizes, "strides": spec.stride, "offset": spec.offset}
        for _, spec in call.tensors
    ]
    held = [leaf for _, leaf in call.leaves if isinstance(getattr(leaf, "value", None), torch.Tensor)]
    return {"op": name_of(op), "tensors": tensors + [{"dtype": "f32", "sizes": []}] * len(held), "args": []}


def to_sample(op: Any, call: Call) -> Json:
    """Raises UnrecordableError for an argument that the format can't hold."""
    sample = sample_of(name_of(op), *call.arguments(lambda value: value.make() if isinstance(value, Spec) else value))
    for spec, (_, given) in zip(sample["tensors"], call.tensors, strict=False):
        spec |= {"device": given.device} if given.device != "cpu" else {}
        spec |= {"requires_grad": True} if given.requires_grad else {}
    return sample


def from_sample(sample: Json, device: str = "cpu") -> Call:
    tensors = make_tensors(sample["tensors"], lambda spec: spec.get("device", device))
    for tensor, spec in zip(tensors, sample["tensors"], strict=True):
        tensor.requires_grad_(bool(spec.get("requires_grad")))
    kwargs = {name: decode(value, tensors, []) for name, value in sample.get("kwargs", {}).items()}
    return Call.of(find_op(sample["op"]), decode(sample.get("args", []), tensors, []), kwargs)
