"""`fakecheck diff`, and the selection of what a change touches."""

import copy
import json

from support import PLANTED, ROOT, CommandTest

PATCHED = f"python --import '{ROOT / 'tests' / 'planted' / 'overrides.py'}'"
FEW = ["--dtype", "f32", "--samples", "6"]
FAMILIES = ["--op", "sort.stable", "--op", "argsort.stable", "--op", "cummax", "--op", "cummin", *FEW]
META_DIFF = """\
diff --git a/torch/_meta_registrations.py b/torch/_meta_registrations.py
--- a/torch/_meta_registrations.py
+++ b/torch/_meta_registrations.py
@@ -10,3 +10,3 @@ def meta_sort(self, stable=None, dim=-1, descending=False, values=None, indices=None):
     v, i = torch.empty_like(self), torch.empty_like(self, dtype=torch.int64)
-    return v, i
+    return i, v
diff --git a/aten/src/ATen/native/A.cpp b/aten/src/ATen/native/A.cpp
--- a/aten/src/ATen/native/A.cpp
+++ b/aten/src/ATen/native/A.cpp
@@ -1,4 +1,4 @@ Tensor flip(const Tensor& self, IntArrayRef dims) {
 }

 TORCH_META_FUNC(triu)(const Tensor& self, int64_t k) {
-  check(self);
diff --git a/README.md b/README.md
--- a/README.md
+++ b/README.md
@@ -1 +1 @@
-a
+b
"""


class Diff(CommandTest):
    def changes(self, *args, code):
        done = self.fakecheck("diff", *args, "--json", "d.json", code=code)
        return done.stdout, self.read_json("d.json")["changes"]

    def test_it_names_both_overridden_kernels_and_nothing_else(self):
        text, changes = self.changes("python", PATCHED, *FAMILIES, code=1)
        self.assertEqual({(each["type"], each["by"]) for each in changes}, {("broke", "subject")})
        self.assertEqual(
            {(each["op"], each["after"]["place"]["name"], "symbolic" in each["after"]["sample"]) for each in changes},
            {
                ("aten::sort.stable", "narrow_indices", False),
                ("aten::argsort.stable", "narrow_indices", False),
                ("aten::cummax", "capped_symbols", True),
            },
        )
        self.assertRegex(text, r"\Abefore: python \(.*\nafter:  python --import .*\nBROKE ")
        for replay in (line.split(maxsplit=1)[1] for line in text.splitlines() if line.startswith("  replay")):
            self.shell(replay, code=1)

    def test_a_fix_passes(self):
        text, changes = self.changes(PATCHED, "python", "--op", "sort.stable", *FEW, code=0)
        self.assertEqual([(each["type"], each["kind"]) for each in changes], [("fixed", "dtype")])
        self.assertIn("FIXED dtype in Python meta narrow_indices", text)

    def test_it_tells_a_change_of_the_real_kernel(self):
        self.write(
            "real.py",
            "import torch\nlibrary = torch.library.Library('aten', 'IMPL', 'CPU')\n"
            "library.impl('sign', lambda x: torch.zeros(x.shape, dtype=torch.int8), allow_override=True)\n",
        )
        text, changes = self.changes("python", "python --import real.py", "--op", "sign", *FEW, code=1)
        self.assertEqual({each["by"] for each in changes}, {"real"})
        self.assertRegex(text, r"BROKE dtype in .*, where the real kernel changed\n(.*\n)*  real is +i8")

    def test_two_subjects_of_libtorch(self):
        _, changes = self.changes("fake", "meta", "--op", "flip", "--op", "abs", *FEW, code=1)
        broken = [(each["op"], each["kind"]) for each in changes if each["type"] == "broke"]
        self.assertIn(("aten::flip", "refused"), broken)

    def test_results_files_are_compared_by_sample_and_not_by_count(self):
        before = self.results(*PLANTED, "--op", "planted::strides", "--dtype", "f32")
        after = copy.deepcopy(before)
        for results, digits in ((before, "3"), (after, "6")):
            results["ops"][0]["cells"][0]["which"]["strides"] = digits
            self.write(f"{digits}.json", json.dumps(results))
        _, changes = self.changes("3.json", "6.json", code=1)
        self.assertEqual([(each["type"], each["samples"]) for each in changes], [("broke", 1), ("fixed", 1)])
        self.assertEqual(self.changes("3.json", "3.json", code=0)[1], [])

    def test_a_released_results_file_opens(self):
        released = ROOT / "tests" / "released" / "8c9e38e" / "results.json"
        self.assertEqual(self.changes(released, released, code=0)[1], [])

    def test_bad_sides_are_named(self):
        self.results("--op", "abs", *FEW, code=0)
        self.fakecheck("run", "--op", "abs", "--seed", "1", "--no-expect", "--json", "other.json")
        for sides, cause in (
            (["python", "python", "--import", "x"], "both sides are the same"),
            (["fake", "pyton"], "'pyton' is neither a subject"),
            (["fake", "meta --seed 1"], "in the side 'meta --seed 1'"),
            (["fake", "results.json"], "only be compared with another"),
            (["results.json", "other.json"], "other samples or checks"),
            (["results.json", "results.json", "--op", "abs"], "--op has no effect"),
            (["results.json", "other.json", "--json", "other.json"], "would overwrite"),
        ):
            self.assertIn(cause, self.fakecheck("diff", *sides, code=2).stderr)


class Changed(CommandTest):
    def selected(self, change):
        done = self.fakecheck("run", "--changed", "-", "--no-expect", *FEW, "--json", "r.json", stdin=change)
        return {op["op"].removeprefix("aten::") for op in self.read_json("r.json")["ops"]}, done.stderr

    def test_a_diff_selects_the_ops_of_the_changed_functions(self):
        ops, messages = self.selected(META_DIFF)
        self.assertEqual({op.partition(".")[0] for op in ops}, {"sort", "triu", "triu_"})
        self.assertEqual(messages, "fakecheck: no kernel was found in README.md\n")

    def test_a_list_of_files_selects_all_their_kernels(self):
        self.write("Flip.cpp", "static void helper(int x) {\n}\nTensor flip_cpu(const Tensor& self) {\n}\n")
        ops, _ = self.selected("torch/_refs/fft.py\nFlip.cpp\n")
        self.assertLessEqual({"fft_fft", "fft_irfftn.out", "flip"}, ops)
        self.assertEqual({op for op in ops if not op.startswith(("fft_", "flip"))}, set())

    def test_a_change_of_no_kernel_is_no_pass(self):
        self.assertIn("changes none", self.fakecheck("run", "--changed", "-", stdin="README.md\n", code=2).stderr)
