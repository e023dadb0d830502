"""`pytest --fakecheck`, on a suite that knows nothing of it."""

import json
from xml.etree import ElementTree

from project import ProjectTest

SUITE = """
import torch

import mine


def test_even():
    assert mine.halved(torch.ones(4)).shape == (2,)


def test_composite():
    assert torch.ops.mine.both(torch.ones(2, 3)) == 12
"""
BOTH, DOUBLED, HALVED = (f"check[mine::{name}]" for name in ("both", "doubled", "halved"))


class Plugin(ProjectTest):
    def setUp(self):
        super().setUp()
        self.write("test_mine.py", SUITE)

    def outcomes(self, *args, **options):
        """By test, in the order of the JUnit file."""
        self.shown = self.python("-m", "pytest", "--fakecheck", "--junitxml=junit.xml", *args, **options)
        cases = list(ElementTree.parse(self.folder / "junit.xml").iter("testcase"))
        outcomes = {case.get("name"): next((each.tag for each in case), "passed") for case in cases}
        self.assertEqual(len(outcomes), len(cases))
        return outcomes

    def test_each_op_that_is_called_is_an_item_with_xdist_too(self):
        expected = dict.fromkeys(("test_even", "test_composite", BOTH, DOUBLED), "passed") | {HALVED: "failure"}
        for options in ([], ["-n", "2"]):
            with self.subTest(options):
                self.assertEqual(self.outcomes(*options, code=1), expected)
                self.assertIn("torch.ops.mine.halved(x)", self.shown)
                self.assertIn("1 failed, 4 passed", self.shown)

    def test_k_selects_an_op_by_its_name_or_by_its_test(self):
        self.assertEqual(self.outcomes("-k", "doubled"), {DOUBLED: "passed"})
        self.assertEqual(self.outcomes("-k", "even", code=1), {"test_even": "passed", HALVED: "failure"})
        self.assertNotIn(HALVED, self.outcomes("-k", "not halved"))

    def test_a_failure_is_saved_and_replayed_first_until_it_is_fixed(self):
        self.outcomes(code=1)
        (saved,) = (self.folder / ".pytest_cache").rglob("*halved")
        self.assertEqual(json.loads(saved.read_text())["failures"][0]["tensors"][0]["sizes"], [1])
        self.assertEqual(list(self.outcomes(FIXED="1"))[2:], [HALVED, BOTH, DOUBLED])
        self.assertEqual(json.loads(saved.read_text())["failures"], [])

    def test_the_line_that_it_prints_accepts_a_failure_and_goes_stale(self):
        self.outcomes("-k", "even", code=1)
        self.write("known.txt", next(line for line in self.shown.splitlines() if line.startswith("    skip mine::")))
        listed = ("-k", "even", "--fakecheck-expect=known.txt")
        self.assertEqual(self.outcomes(*listed)[HALVED], "skipped")
        self.assertEqual(self.outcomes(*listed, code=1, FIXED="1")[HALVED], "failure")
        self.assertIn("no longer needs line 1", self.shown)

    def test_torch_compile_still_compiles_one_graph(self):
        self.write(
            "test_mine.py",
            """
            import torch

            import mine


            def test_compiled():
                graphs = []

                def backend(graph, _):
                    graphs.append(graph.code)
                    return graph

                compiled = torch.compile(lambda x: mine.doubled(x.sin()).cos(), fullgraph=True, backend=backend)
                x = torch.ones(3, 4)
                for _ in range(2):
                    assert torch.equal(compiled(x), (x.sin() * 2).cos())
                assert len(graphs) == 1 and "mine.doubled" in graphs[0]
            """,
        )
        self.assertEqual(self.outcomes(), {"test_compiled": "passed", DOUBLED: "passed"})

    def test_bad_options_name_their_cause(self):
        self.write("known.txt", "skip mine::halved {f32} szes\n")
        self.assertIn("known.txt:1", self.python("-m", "pytest", "--fakecheck", "--fakecheck-expect=known.txt", code=4))
        self.assertIn("without --fakecheck", self.python("-m", "pytest", "--fakecheck-invalid", code=4))
