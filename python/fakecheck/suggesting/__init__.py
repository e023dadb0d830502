"""`fakecheck.suggest`: infers a fake kernel from the real kernel's answers."""
