"""The place of a mismatch, its cause, and what it does under torch.compile."""

import os
import subprocess
import sys

from support import PLANTED, ROOT, CommandTest, kinds_by_op

MODULE = ROOT / "tests" / "planted" / "causes.py"
OURS = ["--import", MODULE, "--op", "causes::*", "--dtype", "f32", "--samples", "8", "--valid-only"]


def ops(*names):
    return [word for name in names for word in ("--op", name)]


def causes_in(results):
    return {(each["kind"], each["place"]["name"]): each for each in results["causes"]}


class Places(CommandTest):
    def test_a_composite_that_passes_a_fault_on_joins_its_cause(self):
        cause = causes_in(self.results(*OURS))["dtype", "narrow"]
        self.assertEqual(sorted(cause["ops"]), ["causes::outer", "causes::wide"])
        line = MODULE.read_text().splitlines().index("def narrow(x):") + 1
        self.assertEqual(cause["place"], {"what": "fake impl", "name": "narrow", "where": f"{MODULE}:{line}"})

    def test_pytorchs_own_places(self):
        names = ops("channel_shuffle", "exp.out", "log1p.out", "index.Tensor", "upsample_nearest3d_backward")
        causes = causes_in(self.results("--subject", "python", *names, "--dtype", "f32,i64"))
        whats = {key: cause["place"]["what"] for key, cause in causes.items()}
        self.assertEqual(whats["strides", "channel_shuffle"], "decomposition")
        self.assertEqual(whats["strides", "meta_index_Tensor"], "Python meta")
        self.assertEqual(whats["cache", "FakeTensorMode._get_output_info_for_cache_entry"], "FakeTensor's cache")
        self.assertEqual(whats["unsupported-dtype", "aten::upsample_nearest3d_backward"], "C++ Meta kernel")
        self.assertEqual(sorted(causes["strides", "out_wrapper._fn"]["ops"]), ["aten::exp.out", "aten::log1p.out"])
        self.assertNotIn(("input-metadata", "out_wrapper._fn"), causes)

    def test_a_call_that_only_an_unchecked_kernel_accepts_is_set_apart(self):
        results = self.results("--subject", "python", "--op", "geometric_", "--dtype", "f32,c64", "--valid-only")
        self.assertEqual([(each["quirk"], each["wrong_answer"]) for each in results["causes"]], [(True, False)])

    def test_every_report_leads_with_the_causes(self):
        done = self.fakecheck("run", *OURS, "--markdown", "r.md", code=1)
        self.assertRegex(
            done.stdout, r"\A2 causes, 2 with a wrong answer to a valid call\n1\. dtype in fake impl narrow"
        )
        self.assertLess(self.read("r.md").index("### Causes (2)"), self.read("r.md").index("### Findings"))

    def test_regen_gives_a_new_line_its_place_and_leaves_a_persons_reason(self):
        self.write("l.txt", "xfail causes::wide {f32} dtype  # mine\n")
        self.fakecheck("regen", *OURS, "--expect", "l.txt")
        self.assertRegex(
            self.read("l.txt"), r"causes::outer \{f32\} dtype  # place: fake impl narrow, .*causes.py:\d+\n"
        )
        self.assertIn("xfail causes::wide {f32} dtype  # mine\n", self.read("l.txt"))
        self.fakecheck("regen", *OURS, "--expect", "l.txt", "--check")


class Consequences(CommandTest):
    def test_each_repro_fails_in_plain_torch(self):
        # The toolchain's compiler can't link Inductor's kernels.
        plain = {name: value for name, value in os.environ.items() if name != "CXX"}
        self.results(*OURS)
        self.fakecheck("report", "results.json", "--import", MODULE, "--compile", "--json", "c.json", code=1, env=plain)
        causes = causes_in(self.read_json("c.json"))
        wrong_dtype, wrong_strides = causes["dtype", "narrow"], causes["strides", "row_major"]
        self.assertEqual(wrong_dtype["consequence"]["aot_eager"], "wrong result")
        self.assertEqual([wrong_strides["consequence"][key] for key in ("aot_eager", "inductor")], ["error", "error"])
        repro = wrong_strides["consequence"]["repro"]
        done = subprocess.run([sys.executable, "-c", repro], capture_output=True, text=True, check=False)
        self.assertIn("view size is not compatible", done.stderr)

    def test_it_needs_a_subject_that_torch_compile_uses(self):
        self.assertIn("needs the subject python", self.fakecheck("run", "--op", "abs", "--compile", code=2).stderr)


class Narrowing(CommandTest):
    def test_a_report_counts_as_the_narrower_run_does(self):
        selection = [*PLANTED, *ops("planted::strides", "planted::dtype", "cumsum", "flip"), "--subject", "meta"]
        self.fakecheck("run", "--no-expect", *selection, "--json", "all.json", code=1)
        for options in (["--valid-only"], ["--ignore-kind", "refused,unsupported-dtype"]):
            run = self.results(*selection, *options)
            self.fakecheck("report", "all.json", *options, "--json", "narrow.json", code=1)
            report = self.read_json("narrow.json")
            self.assertEqual(kinds_by_op(report), kinds_by_op(run))
            self.assertEqual(report["totals"], run["totals"])
            self.assertEqual(report["run"]["settings"], run["run"]["settings"])
            self.assertLess(report["totals"]["mismatched"], self.read_json("all.json")["totals"]["mismatched"])


class Symbols(CommandTest):
    def test_meta_kernels_get_symbols(self):
        for subject in ("meta", "python-meta"):
            options = ["--subject", subject, "--symbolic", "--op", "transpose.int", "--dtype", "f32", "--valid-only"]
            self.fakecheck(
                "run", "--no-expect", "--json", "r.json", *options, "--ignore-kind", "layout,refused,spurious-error"
            )
            counts = self.read_json("r.json")["ops"][0]["specialisation"]
            self.assertLess(counts["pinned"], counts["sizes"] / 2)
