"""Uses PyTorch's own tools in a process that has loaded the library named on the command line."""

import ctypes
import sys

import torch
from torch._subclasses.fake_tensor import FakeTensorMode


def kernels():
    """Every registration, but for those at the keys that only fake tensors have, and for our own ops in graphs."""
    return {
        (name, line)
        for name in torch._C._dispatch_get_all_op_names()
        for line in torch._C._dispatch_dump(name).splitlines()
        if not line.startswith(("Fake", "DeferredInit", "TESTING_ONLY_GenericWrapper")) and not name.startswith("sym::")
    }


class Resize(torch.nn.Module):
    def forward(self, image):
        return torch.nn.functional.interpolate(image, scale_factor=2.0, mode="bilinear")


before = kernels()
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
assert torch._C._dispatch_has_kernel_for_dispatch_key("aten::lstm.input", "DeferredInit")
assert len(before) > 10_000
assert kernels() == before, kernels() ^ before

image, taller = torch.rand(1, 2, 4, 5), torch.rand(1, 2, 7, 5)
exported = torch.export.export(Resize(), (image,), dynamic_shapes=({2: torch.export.Dim("height", max=64)},))
torch.testing.assert_close(exported.module()(taller), Resize()(taller))

compiled = torch.compile(Resize(), backend="aot_eager", dynamic=True, fullgraph=True)
torch.testing.assert_close(compiled(taller), Resize()(taller))

with torch.profiler.profile(profile_memory=True) as profile:
    torch.nn.functional.one_hot(torch.tensor([0, 2])).nonzero()
assert {"aten::one_hot", "aten::nonzero"} <= {event.name for event in profile.events()}

with FakeTensorMode():
    assert Resize()(torch.empty(1, 2, 4, 5)).shape == (1, 2, 8, 10)
print("all work")
