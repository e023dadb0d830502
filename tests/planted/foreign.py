"""The ops of foreign.cpp, from Python, and faults that only Python can have."""

import ctypes
import os

import torch

library = torch.library.Library("foreign", "DEF")


def fresh(x):
    return x.new_empty(x.shape)


def define(name, real, meta, tags=()):
    library.define(f"{name}(Tensor x) -> Tensor", tags=tags)
    library.impl(name, real, "CPU")
    if meta:
        library.impl(name, meta, "Meta")


def chatty(x):
    print('{"outputs": []}', flush=True)
    os.write(1, b"noise\n")
    return fresh(x)


define("right", fresh, fresh)
define("wrong_strides", torch.clone, fresh)
define("hidden_alias", torch.ops.aten.alias.default, fresh)
define("hidden_write", lambda x: fresh(x.neg_()), fresh)
define("no_meta", fresh, None)
define("missing_tag", torch.nonzero, fresh)
define("needless_tag", fresh, fresh, [torch.Tag.dynamic_output_shape])
define("random_size", lambda x: (torch.rand(100) > 0.5).nonzero(), None)
define("chatty", chatty, chatty)
define("crashes", fresh, lambda x: ctypes.string_at(0) if x.dim() == 0 else fresh(x))


def define_dynamic(name, real, dtype):
    library.define(f"{name}(Tensor x) -> Tensor")
    library.impl(name, real, "CPU")

    @torch.library.register_fake(f"foreign::{name}", lib=library)
    def _(x):
        return x.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=dtype)


define_dynamic("dynamic_right", lambda x: x[x != 0], None)
define_dynamic("dynamic_wrong_dtype", lambda x: x[x != 0], torch.int8)
define_dynamic("dynamic_needlessly", lambda x: x.new_empty(3), None)
define("coin", lambda x: x.new_empty(int(torch.rand(()) > 0.5)), None)
