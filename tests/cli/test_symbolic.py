"""The symbolic and trace gates catch what the static one can't."""

import json
import shlex
import subprocess
import sys

from support import PLANTED, ROOT, CommandTest, kinds_by_op

IMPORTED = ["--import", ROOT / "tests" / "planted" / "symbolic.py"]
FEW = ["--dtype", "f32", "--jobs", 1]


def vector(size):
    return {"dtype": "f32", "sizes": [size]}


class OurSubject(CommandTest):
    def test_rules_that_are_right_only_at_the_samples_own_sizes_are_caught(self):
        selection = [*PLANTED, "--op", "sized::*", *FEW]
        self.results(*selection, code=0)
        found = kinds_by_op(self.results(*selection, "--symbolic"))
        expected = {"right": set(), "baked_size": {"sizes"}, "missing_guard": {"sizes"}}
        expected |= {"narrow_range": {"range"}, "needless_symbol": {"unbacked"}}
        self.assertEqual(found, {f"sized::{op}": kinds for op, kinds in expected.items()})

    def test_such_a_failure_names_the_other_sizes_and_replays(self):
        shown = self.fakecheck("run", "--symbolic", *PLANTED, "--op", "sized::baked_size", *FEW, code=1).stdout
        self.assertIn("the guards admit sized::baked_size(f32[", shown)
        command = shlex.split(shown.partition("  replay    fakecheck ")[2].splitlines()[0])
        self.assertIn("the guards admit", self.fakecheck(*command, code=1).stdout)

    def test_a_run_says_how_often_sizes_are_specialised(self):
        for ops, pinned in ((["--op", "relu"], "0"), ([*PLANTED, "--op", "planted::right"], "[1-9][0-9]*")):
            self.assertRegex(
                self.fakecheck("run", "--symbolic", "--no-expect", *ops, *FEW).stdout, rf"guards pin {pinned} of [1-9]"
            )

    def test_the_trace_gate_compares_values(self):
        ops = ["--op", "add.out", "--op", "rand_like", "--op", "unsqueeze_", "--op", "nonzero"]
        self.assertGreater(self.results("--trace", *ops, *FEW, code=0)["totals"]["valid"], 40)
        found = kinds_by_op(self.results("--trace", *PLANTED, "--op", "untraced::*", *FEW))
        self.assertEqual(found, {"untraced::counter": {"values"}})


class BothSubjects(CommandTest):
    def test_an_answer_is_evaluated_where_its_guards_hold(self):
        add = {"op": "aten::add.Tensor", "tensors": [vector(3), vector(3)], "args": [{"t": 0}, {"t": 1}]}
        add["resized"] = [[vector(5), vector(5)], [vector(5), vector(6)]]
        nonzero = {"op": "aten::nonzero", "tensors": [vector(3)], "args": [{"t": 0}]}
        for subject in ("fake", "python"):
            with self.subTest(subject):
                added, found = self.observe([add, nonzero], "--symbolic", "--subject", subject)
                self.assertEqual(added["outputs"][0]["sizes"], [3])
                self.assertNotIn("changed", added)
                (guard,) = added["guards"]
                self.assertTrue("t0.size(0)" in guard and "t1.size(0)" in guard, guard)
                self.assertEqual(added["resized"][0]["outputs"][0]["sizes"], [5])
                self.assertEqual(added["resized"][1], {"refused": "guard"})
                self.assertEqual((found["outputs"][0]["sizes"], found["ranges"]["u0"][0]), (["u0", 1], 0))


class PythonSubject(CommandTest):
    def test_faults_that_only_symbols_show_are_caught_and_their_repros_show_them(self):
        selection = [*IMPORTED, "--op", "pysized::*", *FEW, "--samples", 10]
        results = self.results(*selection, "--symbolic")
        expected = {"right": set(), "baked_size": {"sizes"}, "needs_plain_sizes": {"spurious-error"}}
        self.assertEqual(kinds_by_op(results), {f"pysized::{op}": kinds for op, kinds in expected.items()})

        samples = [op["failures"][0]["sample"] for op in results["ops"] if "failures" in op]
        lines = "".join(json.dumps(each) + "\n" for each in [*samples, {**samples[0], "op": "pysized::right"}])
        emit = ["replay", *IMPORTED, "--symbolic", "--emit", "python", "-"]
        programs = self.fakecheck(*emit, stdin=lines, code=1).stdout.split("\f")
        for program, fails in zip(programs, (True, True, False), strict=True):
            done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True, check=False)
            self.assertRegex(done.stdout, "real: .*\nfake: ", done.stderr)
            self.assertEqual(done.returncode, int(fails), done.stdout)
