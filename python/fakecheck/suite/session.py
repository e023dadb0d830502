"""Watches the tests, and adds an item for each op once they have run."""

from collections.abc import Generator, Iterator
from typing import Any

import pytest
from _pytest import mark, runner
from _pytest.mark.expression import Expression

from fakecheck.codec import Json
from fakecheck.engine import Engine
from fakecheck.search.overloads import is_users, op_names
from fakecheck.suite.examples import Examples
from fakecheck.suite.item import OpItem
from fakecheck.watching import watching


def _lines_of(path: str | None) -> list[Json]:
    try:
        with Engine() as engine:
            return engine.lines_of(path) if path else []
    except ValueError as error:
        raise pytest.UsageError(f"--fakecheck-expect: {error}") from None


class Suite:
    """Under xdist each worker checks the ops that its tests called, and the controller reports each op once."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._examples = config, Examples()
        self._lines = _lines_of(config.getoption("fakecheck_expect"))
        self._cache = getattr(config, "cache", None)
        self._from_workers: dict[str, Json] = {}
        self._summaries: dict[str, str] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        self._examples.test_keywords = set(mark.KeywordMatcher.from_item(item)._names)
        with watching(is_users, self._examples.before):
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        done = yield
        if self._config.getoption("collectonly") or self._config.getoption("setuponly", False):
            return done
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["fakecheck"] = list(map(self._run, self._items(session)))
        elif self._config.pluginmanager.has_plugin("dsession"):
            self._report(
                session, len(self._from_workers), (self._from_workers[op] for op in sorted(self._from_workers))
            )
        else:
            items = self._items(session)
            self._report(session, len(items), map(self._run, items))
        return done

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        for result in getattr(node, "workeroutput", {}).get("fakecheck", ()):
            if result["verdict"] >= self._from_workers.get(result["op"], result)["verdict"]:
                self._from_workers[result["op"]] = result

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """Of an op that passed, too, what wasn't checked."""
        is_verbose = self._config.getoption("verbose") > 0
        lines = [f"{op}: {text}" for op, text in self._summaries.items() if text and (is_verbose or ";" in text)]
        if lines or not self._summaries:
            terminalreporter.section("fakecheck")
            terminalreporter.line("\n".join(lines) or "no custom op was checked")

    def _items(self, session: pytest.Session) -> list[OpItem]:
        """-k selects an op by its name or by a test that called it. Ops that failed last time come first."""
        names = sorted(self._examples.keywords)
        if not session.items and self._config.getoption("keyword"):
            names = list(filter(is_users, op_names()))
        items: list[Any] = []
        for name in names:
            saved = self._cache.get(f"fakecheck/{name}", {}) if self._cache else {}
            items.append(
                OpItem.from_parent(
                    session, op_name=name, examples=self._examples.of(name), saved=saved, lines=self._lines
                )
            )
            items[-1].extra_keyword_matches |= self._examples.keywords.get(name, set())
        if expression := self._config.getoption("keyword"):
            matches = Expression.compile(expression).evaluate
            # Such as "not slow" selects no op by name, so with no test either there is nothing to check.
            is_by_name = bool(session.items) or not matches(mark.KeywordMatcher(set()))
            items = [item for item in items if is_by_name and matches(mark.KeywordMatcher.from_item(item))]
        return sorted(items, key=lambda item: not item.saved.get("failures"))

    def _run(self, item: OpItem) -> Json:
        reports = runner.runtestprotocol(item, log=False)
        serialize = self._config.hook.pytest_report_to_serializable
        return {
            "op": item.op_name,
            "verdict": int(item.verdict),
            "summary": item.summary,
            "saved": item.saved,
            "reports": [serialize(config=self._config, report=report) for report in reports],
        }

    def _report(self, session: pytest.Session, count: int, results: Iterator[Json]) -> None:
        hook = self._config.hook
        session.testscollected += count
        for result in results:
            self._summaries[result["op"]] = result["summary"]
            if self._cache:
                self._cache.set(f"fakecheck/{result['op']}", result["saved"])
            reports = [
                hook.pytest_report_from_serializable(config=self._config, data=each) for each in result["reports"]
            ]
            hook.pytest_runtest_logstart(nodeid=reports[0].nodeid, location=reports[0].location)
            for report in reports:
                hook.pytest_runtest_logreport(report=report)
            hook.pytest_runtest_logfinish(nodeid=reports[0].nodeid, location=reports[0].location)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
