"""What PASSED promises: nothing that the gate should have seen is hidden from it."""

import collections
import re
import xml.etree.ElementTree as ET

from days import DAYS, OLD_HEADER, DaysTest, with_faults
from support import PLANTED, ROOT, CommandTest, kinds_by_op

LENIENT = ["--ignore-kind", "missing-error,unsupported-dtype"]
GRADIENTS = ["--import", ROOT / "tests" / "planted" / "gradients.py"]


class Coverage(DaysTest):
    def test_a_selection_with_no_valid_sample_fails(self):
        shown = self.fakecheck(
            "run", "--op", "bitwise_n?t", "--dtype", "f32", "--no-expect", "--junit", "j.xml", code=1
        )
        self.assertIn("FAILED", shown.stdout)
        self.assertIn("nothing was checked", ET.parse(self.folder / "j.xml").find(".//failure").get("message"))

    def test_a_run_with_no_samples_never_prints_passed(self):
        self.assertNotIn("PASSED", self.fakecheck("run", "--op", "set_.source_Storage", "--no-expect", code=2).stdout)
        shards = [self.fakecheck("run", "--op", "relu", "--shard", f"{i}/2").stdout for i in (1, 2)]
        self.assertEqual(sorted(shown.splitlines()[-1].split(":")[0] for shown in shards), ["EMPTY", "PASSED"])
        self.write("list.txt", "never days::op0 {f32} crash\n")
        self.assertIn("nothing was checked", self.day("run", [], ops="days::op0", code=1))

    def test_a_named_op_must_have_a_valid_sample(self):
        run = ["run", "--op", "relu", "--dtype", "f32", "--no-expect"]
        self.fakecheck(*run, "--op", "bitwise_n?t")
        self.assertIn("bitwise_not {f32}: no valid sample", self.fakecheck(*run, "--op", "bitwise_not", code=1).stdout)

    def test_a_custom_op_needs_a_valid_sample_or_a_reason(self):
        broken = ["real-raise:0123"]
        self.assertIn("days::op0 {f32}: no valid sample", self.day("run", broken, *LENIENT, expect=None, code=1))
        self.write("list.txt", "unchecked days::op0\n")
        self.assertIn("a line with a reason", self.day("run", broken, *LENIENT, code=2))
        self.write("list.txt", "unchecked days::op0  # it needs a cluster\n")
        self.day("run", broken, *LENIENT)
        self.assertIn("XPASS days::op0", self.day("run", [], *LENIENT, code=1))

    def test_lost_samples_fail_and_are_never_pruned(self):
        self.day("regen", ["sizes:01"], *LENIENT)
        before, lost = self.read("list.txt"), ["real-raise:0123 sizes:01", "real-raise:0123"]
        self.day("regen", lost, *LENIENT, "--prune")
        self.assertEqual(self.read("list.txt"), before)
        shown = self.day("run", lost, *LENIENT, code=1)
        self.assertEqual(re.findall(r"FAIL days::(op\d) \{f32\}: had valid samples", shown), ["op0", "op1"])
        self.assertNotIn("XPASS", shown)

    def test_an_older_list_keeps_the_line_of_a_lost_op(self):
        self.write("list.txt", OLD_HEADER + "xfail days::op0 {f32} sizes\nxfail days::op1 {f32} sizes\n")
        self.day("regen", ["real-raise:0123", "sizes:0123"], "--prune")
        self.assertEqual(len(self.lines()), 2)

    def test_an_op_that_vanishes_is_lost(self):
        self.day("regen", [])
        self.day("regen", ["gone"], "--prune")
        self.assertIn("days::op0 {f32}: had valid samples", self.day("run", ["gone"], code=1))
        self.day("regen", ["gone"])
        self.day("run", ["gone"])

    def test_one_lost_dtype_of_aten_fails(self):
        run = ["--op", "bitwise_n?t", "--dtype", "i32,f32", "--expect", "list.txt"]
        self.fakecheck("regen", *run)
        self.write("list.txt", self.read("list.txt").replace("-valid {i32}", "-valid {f32,i32}"))
        self.assertIn("bitwise_not {f32}: had valid samples", self.fakecheck("run", *run, code=1).stdout)

    def test_the_baseline_shows_a_loss_and_calls_nothing_fixed_that_is_not(self):
        ops = {"ops": "days::op[012]", "expect": None, "code": 1}
        self.day("run", ["sizes:0123", "strides:0123", "sizes:0"], *LENIENT, "--json", "old.json", **ops)
        today = ["real-raise:0123 sizes:0123", "strides:0123 real-strides:0123"]
        shown = self.day("run", today, *LENIENT, "--baseline", "old.json", **ops)
        self.assertRegex(shown, r"new +days::op0 \{f32\}: had valid samples in the baseline")
        self.assertRegex(shown, r"changed +days::op1 .* the real kernel changed")
        self.assertEqual(re.findall(r"fixed +days::(op\d)", shown), ["op2"])

    def test_a_line_is_not_pruned_when_only_the_real_kernel_changed(self):
        self.day("regen", ["sizes:0", "sizes:0"], *LENIENT)
        shown = self.day("regen", ["sizes:0 real-raise:0"], *LENIENT, "--prune")
        self.assertIn("days::op0 {f32} keeps its line, as the real kernel changed", shown)
        self.assertEqual([line.split()[1] for line in self.lines()], ["days::op0"])

    def test_a_dtype_is_not_given_up_after_its_first_samples(self):
        found = []
        for rejected in ("012", "013", "023", "123"):
            for seed in range(3):
                plan = [f"real-type-error:{rejected} type-error:{rejected}"]
                self.day("run", plan, "--seed", seed, "--samples", 30, "--json", "r.json", expect=None)
                found += self.read_json("r.json")["ops"][0]["cells"]
        self.assertEqual({(cell["samples"], cell["valid"] > 0) for cell in found}, {(30, True)})

    def test_a_refusal_is_judged_alike_whichever_dtypes_are_selected(self):
        # No sample in f32 shows that data matters to it.
        self.assertIn("refusals accepted", self.fakecheck("run", "--op", "cumprod_backward", "--dtype", "f32").stdout)

    def test_coverage_names_what_is_trusted_and_what_is_refused(self):
        shown = self.fakecheck("coverage", *DAYS, "--op", "days::op0", "--op", "nonzero", "--dtype", "f32").stdout
        self.assertRegex(shown, r"aten::nonzero .* \d+ refusals accepted")
        self.assertRegex(shown, r"days::op0 .*calls left out: an invalid `x`")


class Crashes(DaysTest):
    def test_a_subject_that_keeps_crashing_fails_with_the_count(self):
        for fault, least in (("third-call", 5), ("late-call", 2)):
            shown = self.day("run", [f"{fault}:0123"], "--json", "r.json", expect=None, code=1)
            self.assertRegex(shown, r"FAIL days::op0 \{f32\}: the subject keeps crashing .* \d+ SIGSEGV")
            strays = self.read_json("r.json")["ops"][0]["stray_crashes"]
            self.assertEqual({each["side"] for each in strays}, {"subject"})
            self.assertGreaterEqual(sum(each["count"] for each in strays), least)

    def test_those_of_the_real_kernel_are_counted_and_pass(self):
        shown = self.day("run", ["real-third-call:0123"], expect=None)
        self.assertRegex(shown, r"stray crashes of days::op0.* \d+ SIGSEGV in the real kernel")

    def test_a_flaky_line_accepts_them(self):
        self.day("regen", ["third-call:0123"])
        self.assertEqual(self.lines(), ["flaky days::op0 {f32} crash"])
        self.day("run", ["third-call:0123"])

    def test_a_mismatch_that_goes_away_is_flaky(self):
        shown = self.day("run", ["flaky:0123", "dtype:0"], expect=None, code=1)
        self.assertEqual(re.findall(r"FAIL days::(op\d).*flaky", shown), ["op0"])
        self.day("regen", ["flaky:0123"])
        self.assertEqual(self.lines(), ["flaky days::op0 {f32} dtype  # place: rule days::op0"])


class Kinds(DaysTest):
    def test_a_listed_kind_hides_no_other(self):
        self.day("regen", ["sizes:0123"])
        self.assertIn("days::op0 {f32}: dtype", self.day("run", ["sizes:0123 dtype:1"], code=1))

    def test_a_kind_cannot_spread_inside_another(self):
        self.day("regen", ["sizes:0123 dtype:1"])
        self.assertRegex(self.lines()[0], r"xfail days::op0 \{f32\} dtype\(\d+\), sizes  # place: rule days::op0$")
        self.assertIn("mismatch in dtype, above", self.day("run", ["sizes:0123 dtype:12"], code=1))

    def test_an_input_that_only_the_subject_changes_before_an_error(self):
        shown = self.day("run", ["real-raise:0 raise:0 resize:0"], expect=None, code=1)
        self.assertIn("days::op0 {f32}: input-metadata", shown)

    def test_no_cell_has_slack_after_regen(self):
        dtypes = "f32,f64,i32,i64,c64"
        self.day("regen", ["sizes:01"], dtypes=dtypes)
        self.day("run", ["sizes:01"], "--json", "r.json", dtypes=dtypes)
        counts = collections.defaultdict(set)
        for cell in self.read_json("r.json")["ops"][0]["cells"]:
            counts[cell["mismatched"]].add(cell["dtype"])
        found = re.findall(r"\{(.*)\} sizes max=(\d+)", self.read("list.txt"))
        self.assertGreater(len(counts), 1)
        self.assertEqual({int(most): set(names.split(", ")) for names, most in found}, counts)

    def test_an_older_list_is_judged_as_it_was_until_it_is_regenerated(self):
        self.write("list.txt", OLD_HEADER + "xfail days::op0 {f32} sizes\n")
        plans = ["sizes:0123 dtype:0123"]
        self.day("run", plans)
        self.day("regen", plans, "--check")
        self.day("regen", plans, ops="days::op1")
        self.assertTrue(self.read("list.txt").startswith(OLD_HEADER))
        self.day("regen", plans)
        self.assertIn("generator=2", self.read("list.txt"))
        self.assertEqual(self.lines(), ["xfail days::op0 {f32} dtype, sizes"])


class Headers(DaysTest):
    def test_the_seed_and_count_come_from_the_header_in_any_order(self):
        self.day("regen", ["sizes:0"], "--seed", 7, "--samples", 33)
        header, rest = self.read("list.txt").split("\n", 1)
        self.write("list.txt", "# fakecheck: " + " ".join(reversed(header.split()[2:])) + "\n" + rest)
        self.assertIn("66 samples", self.day("run", ["sizes:0"]))
        self.assertIn("above max", self.day("run", ["sizes:01"], code=1))

    def test_a_skip_that_became_an_xfail_fails_on_any_samples(self):
        self.day("regen", ["sizes:0"])
        self.assertIn("so it is an xfail", self.day("run", ["sizes:0123"], "--seed", 3, code=1))

    def test_ignoring_another_kind_leaves_the_counts_armed(self):
        self.day("regen", ["sizes:0"])
        self.assertIn("above max", self.day("run", ["sizes:01"], "--ignore-kind", "conj", code=1))


class CustomOps(CommandTest):
    def test_a_backward_that_raises_fails(self):
        ops = ["--op", "g::right", "--op", "g::forward_only", "--op", "g::*backward*"]
        found = kinds_by_op(self.results(*GRADIENTS, *ops, "--backward", "--dtype", "f32", "--samples", 4))
        expected = {"g::right": set(), "g::forward_only": set(), "g::backward_raises": {"backward-error"}}
        self.assertEqual(found, {**expected, "g::real_backward_raises": {"backward-error", "missing-error"}})

    def test_a_symbol_is_accepted_only_where_data_changes_the_size(self):
        results = self.results(*GRADIENTS, "--op", "g::*fixed", "--op", "g::positives", "--dtype", "f32,b8", *LENIENT)
        found = {op: kinds - {"schema"} for op, kinds in kinds_by_op(results).items()}
        self.assertEqual(found, {"g::positives": set(), "g::fixed": {"unbacked"}, "g::half_fixed": {"unbacked"}})
        self.assertGreater(results["by_data"], 20)


class Options(CommandTest):
    def test_one_that_has_no_effect_is_an_error(self):
        self.write("calls.jsonl", '{"op":"aten::relu","tensors":[{"dtype":"f32","sizes":[2]}],"args":[{"t":0}]}\n')
        for words, cause in (
            (["run", "--subject", "meta", "--python", "python3"], "--python needs a Python subject"),
            (["observe", "--subject", "fake", "--python", "python3", "-"], "--python needs a Python subject"),
            (["run", "--op", "abs", "--examples", "calls.jsonl"], "--examples has no effect"),
            (["run", "--expect", ""], "--expect has an empty value"),
            (["audit", "--op", "relu", "--no-expect", "--symbolic"], "--symbolic has no effect"),
            (
                ["regen", "--audit", "--op", "relu", "--expect", "a.txt", "--strides", "exact"],
                "--strides has no effect",
            ),
        ):
            with self.subTest(words):
                self.assertIn(cause, self.fakecheck(*words, code=2).stderr)

    def test_an_audit_that_tested_nothing_fails(self):
        shown = self.fakecheck("audit", "--op", "bitwise_n?t", "--dtype", "f32", "--no-expect", code=1).stdout
        self.assertIn("nothing was checked", shown)

    def test_replay_shows_every_kind(self):
        self.write("x.jsonl", '{"op":"days::op0","tensors":[{"dtype":"f32","sizes":[2,2]}],"args":[{"t":0}]}\n')
        shown = self.fakecheck("replay", *DAYS, "x.jsonl", code=1, env=with_faults(["sizes:0 dtype:0"])).stdout
        self.assertIn("FAIL days::op0 {f32}: sizes, dtype\n", shown)

    def test_the_total_of_accepted_refusals_is_printed(self):
        shown = self.fakecheck(
            "run", *PLANTED, "--op", "nonzero", "--dtype", "f32", "--samples", 3, "--no-expect"
        ).stdout
        self.assertIn("3 refusals accepted", shown)
