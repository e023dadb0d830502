"""Ops that take few calls: --valid-only, and what becomes of examples."""

import json

from support import ROOT, CommandTest, kinds_by_op

PICKY = ["--import", ROOT / "tests" / "planted" / "picky.py"]
FEW = ["--dtype", "f32", "--samples", 80, "--jobs", 1]


def call(op, *tensors):
    specs = [{"dtype": "f32", **tensor} for tensor in tensors]
    return json.dumps({"op": f"picky::{op}", "tensors": specs, "args": [{"t": i} for i in range(len(specs))]}) + "\n"


class ValidOnly(CommandTest):
    def test_only_wrong_answers_to_valid_calls_count(self):
        selection = [*PICKY, "--op", "picky::right", "--op", "picky::wrong", *FEW]
        self.assertEqual(kinds_by_op(self.results(*selection))["picky::right"], {"missing-error"})
        shown = self.fakecheck("run", *selection, "--valid-only", "--json", "valid.json", code=1).stdout
        self.assertEqual(
            kinds_by_op(self.read_json("valid.json")), {"picky::right": set(), "picky::wrong": {"strides"}}
        )
        self.assertIn("left out by --valid-only", shown)
        self.assertRegex(shown, "replay .* --valid-only")

    def test_a_replay_of_invalid_calls_alone_does_not_pass(self):
        replay = ["replay", *PICKY, "--valid-only", "-"]
        invalid, valid = call("right", {"sizes": [2]}), call("right", {"sizes": [2, 2]})
        self.assertIn("x must be 2-D", self.fakecheck(*replay, stdin=invalid, code=1).stdout)
        self.assertIn("0 of 1 samples mismatched, 1 more", self.fakecheck(*replay, stdin=invalid + valid).stdout)

    def test_a_list_remembers_it_and_a_fuller_one_still_holds(self):
        selection = ["--subject", "meta", "--op", "topk", "--op", "relu", "--expect"]
        self.fakecheck("regen", *selection, "valid.txt", "--valid-only")
        self.assertIn(" valid-only ", self.read("valid.txt").splitlines()[0])
        self.fakecheck("run", *selection, "valid.txt", "--valid-only")
        self.fakecheck("run", *selection, "valid.txt", code=1)
        self.fakecheck("regen", *selection, "all.txt")
        self.fakecheck("run", *selection, "all.txt", "--valid-only")

    def test_the_audit_refuses_it(self):
        self.assertIn("--valid-only has no effect", self.fakecheck("regen", "--audit", "--valid-only", code=2).stderr)


class Examples(CommandTest):
    def smallest_tensors(self, example):
        self.write("examples.jsonl", example)
        results = self.results(*PICKY, "--examples", "examples.jsonl", "--valid-only", *FEW)
        return results["ops"][0]["failures"][0]["sample"]["tensors"]

    def test_an_example_is_shrunk_and_loses_its_data(self):
        (tensor,) = self.smallest_tensors(call("wrong", {"sizes": [24, 40], "data": list(range(960))}))
        self.assertEqual((tensor["sizes"], tensor.get("data")), ([2, 2], None))

    def test_the_data_that_a_fault_needs_stays(self):
        example = call("wrong_by_data", {"sizes": [9], "data": [5] * 9}, {"sizes": [2], "data": [-1, -2]})
        x, weights = self.smallest_tensors(example)
        self.assertNotIn("data", x)
        self.assertLess(min(weights["data"]), 0)


class Learning(CommandTest):
    RUN = ("run", *PICKY, "--op", "picky::wrong_blocks", "--valid-only", "--dtype", "f32", "--jobs", 1)

    def test_a_valid_call_is_learnt_from_the_errors(self):
        self.assertIn("FAIL picky::wrong_blocks {f32}: sizes", self.fakecheck(*self.RUN, code=1).stdout)

    def test_a_list_of_generator_1_keeps_its_samples(self):
        self.write("old.txt", "# fakecheck: generator=1 seed=0 samples=5\n")
        self.assertIn("0 valid", self.fakecheck(*self.RUN, "--expect", "old.txt", code=1).stdout)
