"""`fakecheck.fake_mode`: our fake tensors, from Python."""

from fakecheck.faking.loading import load_cuda_hooks_before
from fakecheck.importing import import_torch

import_torch(load_cuda_hooks_before)
