"""Makes FakeTensorMode's cache give a wrong answer."""

from torch._subclasses.fake_tensor import FakeTensorMode

right = FakeTensorMode._output_from_cache_entry
FakeTensorMode._output_from_cache_entry = lambda mode, *args: mode.fake_tensor_converter.from_meta_and_device(
    mode, meta_like(right(mode, *args)), "cpu"
)


def meta_like(tensor):
    import torch

    with torch.utils._mode_utils.no_dispatch():
        return torch.empty([*tensor.shape, 1], device="meta")
