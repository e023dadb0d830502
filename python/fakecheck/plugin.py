"""The options of `pytest --fakecheck`. Every pytest run loads this, so it imports no torch."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fakecheck")
    group.addoption("--fakecheck", action="store_true", help="check each custom op that the tests call")
    group.addoption("--fakecheck-expect", metavar="FILE", help="a list of the mismatches that are known")
    group.addoption("--fakecheck-invalid", action="store_true", help="fake kernels must also reject invalid calls")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("fakecheck"):
        from fakecheck.suite.session import Suite

        config.pluginmanager.register(Suite(config), "fakecheck-suite")
    elif config.getoption("fakecheck_expect") or config.getoption("fakecheck_invalid"):
        raise pytest.UsageError("--fakecheck-expect and --fakecheck-invalid have no effect without --fakecheck")
