"""`pytest --fakecheck`: takes examples from a suite's own tests, and then checks each op that they called."""
