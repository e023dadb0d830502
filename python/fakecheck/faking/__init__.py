"""`fakecheck.fake_mode`: our fake tensors, from Python."""

from fakecheck.faking.loading import import_torch

import_torch()
