"""`fakecheck.check`: holds an op's fake kernel, schema and backward against what the search finds."""
