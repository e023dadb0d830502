"""Other people's kernels: the Python subjects, custom ops, repros and the audit."""

import json
import math
import os
import re
import shlex
import subprocess
import sys

from support import BUILD, PLANTED, ROOT, CommandTest, kinds_by_op

LOADED = ["--load", BUILD / "lib" / "libforeign.so"]
IMPORTED = ["--import", ROOT / "tests" / "planted" / "foreign.py"]
FEW = ["--dtype", "f32", "--jobs", 1]
STRIDED = {
    "op": "foreign::wrong_strides",
    "tensors": [{"dtype": "f32", "sizes": [2, 3], "strides": [1, 2]}],
    "args": [{"t": 0}],
}
OUTLIERS = """
import torch

@torch.library.custom_op("big::outliers", mutates_args=())
def outliers(x: torch.Tensor) -> torch.Tensor:
    return x[x.abs() > 1000]
"""


def selecting(*ops):
    return [word for op in ops for word in ("--op", op)]


class PlantedLibrary(CommandTest):
    def test_each_fault_is_reported(self):
        for source in (LOADED, [*LOADED, "--subject", "python-meta"], IMPORTED):
            with self.subTest(source):
                results = self.results(*source, "--op", "foreign::*", *FEW)
                kinds = {op.removeprefix("foreign::"): found for op, found in kinds_by_op(results).items()}
                notes = {
                    op["op"].removeprefix("foreign::"): op["failures"][-1].get("note")
                    for op in results["ops"]
                    if "failures" in op
                }
                self.assertEqual((kinds["right"], kinds["wrong_strides"]), (set(), {"strides"}))
                self.assertLessEqual({"schema", "alias"}, kinds["hidden_alias"])
                self.assertIn("shares the memory of `x`", notes["hidden_alias"])
                self.assertIn("schema", kinds["hidden_write"])
                self.assertEqual(notes["no_meta"], "the op has no fake or meta kernel")
                if source == IMPORTED:
                    self.assertEqual((kinds["chatty"], kinds["crashes"]), (set(), {"crash"}))
                    self.assertEqual((kinds["dynamic_right"], kinds["dynamic_wrong_dtype"]), (set(), {"dtype"}))

    def audited(self, *args, code=1):
        self.fakecheck("audit", *args, *FEW, "--no-expect", "--json", "a.json", code=code)
        audit = self.read_json("a.json")
        self.assertEqual(audit["version"], 1)
        found = audit["findings"] + audit["subject_findings"]
        self.assertLessEqual({each["tag"] for each in found}, {"dynamic_output_shape"})
        return {(each["op"].removeprefix("foreign::"), each["verdict"]) for each in found}

    def test_the_audit_finds_missing_and_needless_tags(self):
        ops = selecting("foreign::*_tag", "foreign::r*")
        planted = {("missing_tag", "missing"), ("missing_tag", "guesses"), ("needless_tag", "unconfirmed")}
        self.assertEqual(self.audited(*LOADED, *ops), planted)
        # FakeTensorMode trusts the needless tag. A coin's answer varies, but not with the data.
        only_in_python = {("needless_tag", "refuses"), ("dynamic_needlessly", "refuses"), ("dynamic_right", "missing")}
        ops += selecting("foreign::coin", "foreign::dynamic_right", "foreign::dynamic_needlessly")
        self.assertEqual(self.audited(*IMPORTED, *ops), planted | only_in_python)


class Audit(CommandTest):
    def test_a_size_that_only_large_values_change_is_found(self):
        self.write("outliers.py", OUTLIERS)
        shown = self.fakecheck("audit", "--import", "outliers.py", "--op", "big::*", *FEW, "--no-expect", code=1).stdout
        self.assertRegex(shown, r"missing +big::outliers dynamic_output_shape")

    def test_a_witness_differs_only_in_data_and_holds(self):
        ops = selecting("nonzero", "one_hot", "item", "index.Tensor", "t_", "relu", "narrow.Tensor", "bernoulli")
        self.fakecheck("audit", *ops, "--json", "a.json")
        audit = self.read_json("a.json")
        findings = {found["op"].removeprefix("aten::"): found for found in audit["findings"]}
        self.assertEqual(set(findings), {"nonzero", "one_hot", "item", "index.Tensor", "t_"})
        self.assertEqual(audit["subject_findings"], [])
        for op in ("nonzero", "one_hot", "index.Tensor"):
            witness = findings[op]["witness"]
            first, second = self.observe(witness, "--subject", "real")
            self.assertNotEqual(first["outputs"][0]["sizes"], second["outputs"][0]["sizes"])
            for tensor in witness[0]["tensors"] + witness[1]["tensors"]:
                tensor.pop("data", None)
            self.assertEqual(*witness)

    def test_out_and_composite_overloads_that_lack_the_tag_are_found(self):
        ops = ["bincount.out", "index.Tensor_out", "nonzero_numpy", "where", "tensor_split.tensor_indices_or_sections"]
        shown = self.fakecheck("audit", *selecting(*ops), "--no-expect", code=1).stdout
        self.assertEqual(re.findall(r"FAIL +missing +aten::(\S+) dynamic_output_shape", shown), sorted(ops))
        replayed = self.fakecheck(*shlex.split(re.search("replay +fakecheck (.*)", shown)[1])).stdout
        self.assertEqual(len(set(re.findall("real +(.*)", replayed))), 2)

    def test_a_tag_without_evidence_or_samples_says_which(self):
        shown = self.fakecheck("audit", *selecting("_ctc_loss", "set_.source_Storag[e]")).stdout
        self.assertRegex(shown, r"unconfirmed aten::_ctc_loss dynamic_output_shape: no evidence in \d+ tries")
        self.assertRegex(shown, "untested +aten::set_.source_Storage inplace_view")

    def test_a_needless_refusal_is_a_finding(self):
        shown = self.fakecheck("audit", *PLANTED, "--op", "planted::refused", "--no-expect", code=1).stdout
        self.assertRegex(shown, "FAIL +refuses +planted::refused")

    def test_a_list_of_known_findings_gates_it(self):
        selection = [*LOADED, "--op", "foreign::*_tag", "--expect", "known.txt"]
        (self.folder / "known.txt").write_text("# mine\nmissing foreign::needless_tag inplace_view\n")
        self.assertIn("XPASS", self.fakecheck("audit", *selection, code=1).stdout)
        self.fakecheck("regen", "--audit", *selection)
        self.fakecheck("regen", "--audit", "--check", *selection)
        self.fakecheck("audit", *selection)
        self.assertTrue((self.folder / "known.txt").read_text().startswith("# mine\nguesses     foreign::missing_tag"))

    def test_since_shows_only_what_changed(self):
        self.fakecheck("audit", "--op", "nonzero", "--json", "old.json")
        self.fakecheck("audit", "--op", "nonzero", "--op", "bincount", "--since", "old.json", "--json", "new.json")
        self.assertEqual([found["op"] for found in self.read_json("new.json")["findings"]], ["aten::bincount"])

    def test_since_shows_an_op_that_has_gained_a_tag(self):
        self.fakecheck("audit", "--op", "set_.source_Storag[e]", "--op", "abs", "--json", "old.json")
        old = (self.folder / "old.json").read_text()
        (self.folder / "old.json").write_text(old.replace('"tagged":true', '"tagged":false'))
        self.fakecheck(
            "audit", "--op", "set_.source_Storag[e]", "--op", "abs", "--since", "old.json", "--json", "new.json"
        )
        self.assertEqual([found["tag"] for found in self.read_json("new.json")["findings"]], ["inplace_view"])


class PythonSubjects(CommandTest):
    def python(self, *args, **options):
        return subprocess.run(
            [sys.executable, "-B", *map(str, args)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
            **options,
        )

    def test_a_broken_set_up_exits_2_with_the_cause(self):
        self.python("-m", "venv", "--without-pip", "bare")
        for args, cause in (
            (["--python", "no/python"], "No such file"),
            (["--python", "bare/bin/python"], "No module named 'torch'"),
            (["--import", "no_such_module"], "No module named 'no_such_module'"),
            (["--import", "torch", "--subject", "fake"], "needs a Python subject"),
        ):
            with self.subTest(args):
                self.assertIn(cause, self.fakecheck("run", *args, code=2).stderr)

    def test_both_real_sides_answer_alike(self):
        ops = selecting("add.out", "sort.stable", "t_", "relu", "split.Tensor", "empty_like", "_coalesce")
        (self.folder / "s.jsonl").write_text(self.fakecheck("samples", *ops, "--dtype", "f32,c64,qu8").stdout)
        sides = [
            self.fakecheck("observe", "--subject", "real", *side, "s.jsonl").stdout
            for side in ([], ["--python", sys.executable])
        ]
        ours, theirs = ([json.loads(line).get("outputs") for line in side.splitlines()] for side in sides)
        self.assertGreater(len(ours), 200)
        self.assertEqual(ours, theirs)

    def test_the_dispatch_cache_is_checked(self):
        results = self.results("--import", ROOT / "tests" / "planted" / "stale_cache.py", "--op", "sin", *FEW)
        self.assertIn("cache", kinds_by_op(results)["aten::sin"])

    def test_a_call_that_spoils_the_dispatchers_state_changes_no_later_answer(self):
        spoilers = self.fakecheck("samples", "--op", "_sparse_bsc_tensor_unsafe", "--dtype", "f32", "--samples", 5)
        view = {"id": "view", "op": "aten::atleast_1d", "tensors": [{"dtype": "f32", "sizes": []}], "args": [{"t": 0}]}
        calls = [view, *map(json.loads, spoilers.stdout.splitlines()), view]
        first, *_, last = self.observe(calls, "--subject", "python")
        self.assertEqual(last, first)

    def test_a_crash_costs_one_sample(self):
        sizes = ([2], [], [], [3])
        calls = [{**STRIDED, "op": "foreign::crashes", "tensors": [{"dtype": "f32", "sizes": each}]} for each in sizes]
        (self.folder / "s.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
        answers = map(json.loads, self.fakecheck("observe", *IMPORTED, "s.jsonl").stdout.splitlines())
        self.assertEqual(
            [each.get("crash") or each["outputs"][0]["sizes"] for each in answers], [[2], "SIGSEGV", "SIGSEGV", [3]]
        )

    def test_a_mismatch_is_shrunk(self):
        results = self.results(*IMPORTED, "--op", "foreign::wrong_strides", *FEW)
        (tensor,) = results["ops"][0]["failures"][0]["sample"]["tensors"]
        self.assertLessEqual(math.prod(tensor["sizes"]), 8)

    def test_an_emitted_python_repro_shows_the_fault_alone(self):
        signs = {
            "wrong_strides": r"(?s)real: .*\[1, 2\].*\nfake: .*\[3, 1\].*AssertionError",
            "hidden_alias": "not defined to alias output but was aliasing",
            "hidden_write": "not defined as mutable but was mutated",
            "dynamic_wrong_dtype": r"(?s)real: \[torch.float32\]\nfake: \[torch.int8\].*AssertionError",
            "right": r"\Areal: (.*)\nfake: \1\n\Z",
        }
        calls = "".join(json.dumps({**STRIDED, "op": f"foreign::{op}"}) + "\n" for op in signs)
        programs = self.fakecheck("replay", *IMPORTED, "--emit", "python", "-", stdin=calls, code=1).stdout
        for (op, sign), program in zip(signs.items(), programs.split("\f"), strict=True):
            with self.subTest(op):
                done = self.python("-c", program)
                self.assertRegex(done.stdout + done.stderr, sign)
                self.assertEqual(done.returncode, 0 if op == "right" else 1)

    def test_the_python_example_finds_its_fault_from_recorded_calls(self):
        path = os.pathsep.join(str(ROOT / folder) for folder in ("python", "examples"))
        recorded = self.python(
            ROOT / "examples" / "record_examples.py", "calls.jsonl", env={**os.environ, "PYTHONPATH": path}
        )
        self.assertEqual(recorded.returncode, 0, recorded.stderr)
        results = self.results(
            "--import", ROOT / "examples" / "custom_ops.py", "--examples", "calls.jsonl", "--dtype", "f32,f64", "-j1"
        )
        self.assertIn("strides", kinds_by_op(results)["pyops::scale_channels"])
        self.assertGreater(results["totals"]["valid"], 30)


class Cpp(CommandTest):
    def test_the_cpp_example_passes(self):
        results = self.results("--load", BUILD / "lib" / "libcustom_ops.so", "--op", "myops::*", code=0)
        self.assertGreater(results["totals"]["valid"], 50)

    def run_repro(self, sample):
        emit = ["replay", *LOADED, "--subject", "meta", "--emit", "cpp", "-"]
        (self.folder / "repro.cpp").write_text(self.fakecheck(*emit, stdin=json.dumps(sample), code=1).stdout)
        subprocess.run((BUILD / "tests" / "compile_repro").read_text().splitlines(), cwd=self.folder, check=True)
        done = subprocess.run(["./a.out"], cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        return done

    def test_an_emitted_cpp_repro_shows_a_schema_that_lies(self):
        self.assertIn("t0 was written", self.run_repro({**STRIDED, "op": "foreign::hidden_write"}).stdout)

    def test_an_emitted_cpp_repro_shows_the_fault_alone(self):
        done = self.run_repro(STRIDED)
        self.assertRegex(done.stdout, r"real: .*Float\[2, 3\]\[1, 2\]\+0\.=; \nsubject: .*Float\[2, 3\]\[3, 1\]")
