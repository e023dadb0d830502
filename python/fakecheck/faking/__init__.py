"""`fakecheck.fake_mode`: our fake tensors, from Python."""
