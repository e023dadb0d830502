"""Two of aten's meta kernels, overridden wrongly. The second is wrong only for symbols."""

import torch

aten = torch.ops.aten
library = torch.library.Library("aten", "IMPL", "Meta")
right_sort = aten.sort.stable.py_kernels[torch._C.DispatchKey.Meta]
right_cummax = aten.cummax.default.py_kernels[torch._C.DispatchKey.Meta]


def narrow_indices(*args, **kwargs):
    values, indices = right_sort(*args, **kwargs)
    return values, indices.to(torch.int32)


def capped_symbols(self, dim):
    sizes = [size if isinstance(size, int) else torch.sym_min(size, 3) for size in self.shape]
    return tuple(result.new_empty(sizes) for result in right_cummax(self, dim))


library.impl("sort.stable", narrow_indices, allow_override=True)
aten.cummax.default.py_kernels[torch._C.DispatchKey.Meta] = capped_symbols
