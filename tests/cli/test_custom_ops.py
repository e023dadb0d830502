"""Other people's kernels: the Python subjects, custom ops, repros and the audit."""

import json
import os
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


class PlantedLibrary(CommandTest):
    def test_each_fault_is_reported(self):
        for source in (LOADED, [*LOADED, "--subject", "python-meta"], IMPORTED):
            with self.subTest(source):
                results = self.results(*source, "--op", "foreign::*", *FEW)
                kinds = {op.removeprefix("foreign::"): found for op, found in kinds_by_op(results).items()}
                notes = {
                    op["op"].removeprefix("foreign::"): op["failures"][0].get("note")
                    for op in results["ops"]
                    if "failures" in op
                }
                self.assertEqual((kinds["right"], kinds["wrong_strides"]), (set(), {"strides"}))
                self.assertEqual(kinds["hidden_alias"], {"schema"})
                self.assertIn("shares the memory of `x`", notes["hidden_alias"])
                self.assertIn("schema", kinds["hidden_write"])
                self.assertEqual(notes["no_meta"], "the op has no fake or meta kernel")
                if source == IMPORTED:
                    self.assertEqual((kinds["chatty"], kinds["crashes"]), (set(), {"crash"}))

    def test_the_audit_finds_missing_and_needless_tags(self):
        for source in (LOADED, IMPORTED):
            with self.subTest(source):
                self.fakecheck(
                    "audit",
                    *source,
                    "--op",
                    "foreign::*_tag",
                    "--op",
                    "foreign::r*",
                    *FEW,
                    "--no-expect",
                    "--json",
                    "a.json",
                    code=1,
                )
                audit = self.read_json("a.json")
                self.assertEqual(
                    [
                        (found["op"], found["tag"], found["verdict"])
                        for found in audit["findings"] + audit["subject_findings"]
                    ],
                    [
                        ("foreign::missing_tag", "dynamic_output_shape", "missing"),
                        ("foreign::needless_tag", "dynamic_output_shape", "unconfirmed"),
                        ("foreign::missing_tag", "dynamic_output_shape", "guesses"),
                    ],
                )


class Audit(CommandTest):
    def test_a_witness_differs_only_in_data_and_holds(self):
        ops = [word for op in ("nonzero", "one_hot", "item", "index.Tensor", "t_", "relu") for word in ("--op", op)]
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
        ops = [
            word
            for op in ("add.out", "sort.stable", "t_", "relu", "split.Tensor", "empty_like", "_coalesce")
            for word in ("--op", op)
        ]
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

    def test_an_emitted_python_repro_shows_the_fault_alone(self):
        program = self.fakecheck("replay", *IMPORTED, "--emit", "python", "-", stdin=json.dumps(STRIDED), code=1).stdout
        done = self.python("-c", program)
        self.assertIn("AssertionError", done.stderr)
        self.assertRegex(done.stdout, r"real: .*\(1, 2\).*\nfake: .*\(3, 1\)")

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

    def test_an_emitted_cpp_repro_shows_the_fault_alone(self):
        program = self.fakecheck(
            "replay", *LOADED, "--subject", "meta", "--emit", "cpp", "-", stdin=json.dumps(STRIDED), code=1
        ).stdout
        (self.folder / "repro.cpp").write_text(program)
        subprocess.run([*(BUILD / "tests" / "compile_repro").read_text().splitlines()], cwd=self.folder, check=True)
        done = subprocess.run(["./a.out"], cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, r"real: .*Float\[2, 3\]\[1, 2\]\+0\.=; \nsubject: .*Float\[2, 3\]\[3, 1\]")
