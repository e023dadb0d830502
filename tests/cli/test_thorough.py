"""`--thorough` finds the faults that hide behind a size, a setting, a history or a sequence."""

import json
import shlex
import subprocess
import sys

from support import BUILD, ROOT, CommandTest, kinds_by_op, needs_plain_build

CONDITIONS = ["--import", ROOT / "tests" / "planted" / "conditions.py"]
PLANTED_OPS = (
    "sin cos tanh mm avg_pool2d convolution stack leaky_relu fill.Scalar exp bmm sqrt floor ceil trunc erf erfc sinh "
    "cosh atan new_zeros le.Scalar"
).split()


def selecting(ops):
    return [word for op in ops for word in ("--op", op)] + ["--dtype", "f32"]


def sample(op, tensors, args, **keys):
    return {"op": op, "tensors": [{"dtype": "f32", **tensor} for tensor in tensors], "args": args, **keys}


def first_output(answer):
    return answer["outputs"][0]


class PlantedInPython(CommandTest):
    def with_wrong_rank(self, *options):
        self.fakecheck("run", "--no-expect", "--json", "results.json", *CONDITIONS, *options, code=1)
        found = kinds_by_op(self.read_json("results.json"))
        return {op.removeprefix("aten::") for op, kinds in found.items() if "rank" in kinds}

    def test_each_is_found_and_its_repro_fails_in_plain_torch(self):
        self.assertEqual(self.with_wrong_rank("--thorough", *selecting(PLANTED_OPS)), set(PLANTED_OPS))
        for op in ("bmm", "exp", "sinh", "cosh", "atan", "new_zeros"):
            with self.subTest(op):
                saved = f"failures/{op}.f32.rank.jsonl"
                emitted = self.fakecheck("replay", "--thorough", *CONDITIONS, "--emit", "python", saved, code=1)
                done = subprocess.run(
                    [sys.executable, "-c", emitted.stdout], capture_output=True, text=True, check=False
                )
                self.assertIn("AssertionError", done.stderr, emitted.stdout)
                self.assertIn("real:", done.stdout)

    def test_a_plain_run_finds_none(self):
        self.assertEqual(self.with_wrong_rank(*selecting(PLANTED_OPS)), set())


class KeysOfASample(CommandTest):
    def answers(self, *records):
        """They must be the same from every subject."""
        real = self.observe(records, "--subject", "real")
        for subject in (["fake"], ["real", "--python", sys.executable], ["python"]):
            others = self.observe(records, "--subject", *subject)
            for other, answer in zip(others, real, strict=True):
                self.assertEqual(other["outputs"], answer["outputs"], subject)
                self.assertEqual(other.get("bumped"), answer.get("bumped"), subject)
        return real

    def test_each_means_the_same_to_every_subject(self):
        product = sample("mm", [{"sizes": [2, 2]}], [{"t": 0}, {"t": 0}])
        autocast, plain, default, unbacked, program = self.answers(
            product | {"settings": {"autocast": "bf16"}},
            product,
            sample("ones", [], [[2]], settings={"default_dtype": "f64"}),
            sample("cat", [{"sizes": [3, 2], "unbacked": [0]}], [[{"t": 0}, {"t": 0}], 0]),
            sample(
                "zero_",
                [{"sizes": [2]}, {"sizes": [2, 3], "view": True}],
                [{"r": [0, 0]}],
                before=[{"op": "t", "args": [{"t": 1}]}],
                after=[{"op": "sum", "args": [{"r": [1, 0]}]}],
                watch_versions=True,
            ),
        )
        self.assertEqual([first_output(each)["dtype"] for each in (autocast, plain, default)], ["bf16", "f32", "f64"])
        self.assertEqual(first_output(unbacked)["sizes"], [6, 2])
        self.assertEqual([output["sizes"] for output in program["outputs"]], [[3, 2], [3, 2], []])
        self.assertEqual(program["bumped"], [1])

    def test_a_check_that_was_put_off_is_made_on_the_real_size(self):
        misfit = sample("mv", [{"sizes": [2, 3], "unbacked": [1]}, {"sizes": [4]}], [{"t": 0}, {"t": 1}])
        for subject in ("fake", "python"):
            self.assertIn("a run-time assertion fails", self.observe([misfit], "--subject", subject)[0]["error"])

    def test_a_refusal_of_an_unbacked_size_agrees_where_the_answer_forks(self):
        self.write("unbind.jsonl", json.dumps(sample("unbind.int", [{"sizes": [3], "unbacked": [0]}], [{"t": 0}])))
        self.assertIn("refused", self.fakecheck("replay", "unbind.jsonl").stdout)

    def test_a_plain_number_forks_on_a_size_and_a_symbolic_one_does_not(self):
        calls = [sample(op, [{"sizes": [3], "unbacked": [0]}], [{"t": 0}, 0]) for op in ("size.int", "sym_size.int")]
        shown = self.fakecheck("replay", "-", stdin="\n".join(map(json.dumps, calls))).stdout
        self.assertEqual(shown.count("refused"), 1)

    def test_a_pin_is_a_fault_only_where_one_answer_would_do(self):
        def replayed(op, tensors, args, code=0):
            line = json.dumps(sample(op, tensors, args, symbolic=True))
            return self.fakecheck("replay", "--thorough", "-", stdin=line, code=code).stdout

        self.assertIn("specialised", replayed("_add_batch_dim", [{"sizes": [2]}], [{"t": 0}, 0, 1], code=1))
        # The real kernel keeps the strides at this size alone.
        self.assertIn("== 4", replayed("resize", [{"sizes": [4, 4], "strides": [1, 4]}], [{"t": 0}, [4, 4]]))
        # At another size the gradient doesn't fit, which the real kernel doesn't check.
        self.assertIn("== 2", replayed("unfold_backward", [{"sizes": [1, 1, 2]}], [{"t": 0}, [1, 2], 1, 2, 1]))

    def test_bad_ones_are_named(self):
        relu = sample("relu", [{"sizes": [2]}], [{"t": 0}])
        for record, cause in (
            (relu | {"settings": {"autocats": "bf16"}}, "one of the settings autocast"),
            (relu | {"settings": {"default_dtype": "i32"}}, "f16, bf16, f32 or f64"),
            (relu | {"before": [{"op": "relu", "args": [{"r": [0, 0]}]}]}, "not an earlier one"),
            (relu | {"after": [{"op": "save", "args": [{"t": 0}, "x"]}]}, "opens a file"),
            (sample("relu", [{"sizes": [2], "unbacked": [1]}], [{"t": 0}]), "dimensions that the tensor has"),
            (sample("relu", [{"sizes": [2], "strides": [2], "unbacked": [0]}], [{"t": 0}]), "a contiguous tensor"),
        ):
            self.assertIn(cause, self.fakecheck("replay", "-", stdin=json.dumps(record), code=2).stderr)


class TheRun(CommandTest):
    def test_it_keeps_the_plain_samples_and_adds_to_them(self):
        plain = self.fakecheck("samples", *selecting(["avg_pool2d"])).stdout
        thorough = self.fakecheck("samples", "--thorough", *selecting(["avg_pool2d"])).stdout
        self.assertTrue(thorough.startswith(plain))
        self.assertGreater(thorough.count("\n"), 5 * plain.count("\n"))

    def test_it_has_a_list_of_its_own(self):
        options = [*selecting(["relu"]), "--expect", "list.txt"]
        self.fakecheck("regen", "--thorough", *options)
        self.assertIn("mode=thorough", self.read("list.txt"))
        self.fakecheck("run", "--thorough", *options)
        self.assertIn("keep a list for each", self.fakecheck("run", *options, code=2).stderr)

    def test_what_it_leaves_out_is_counted_or_named(self):
        self.fakecheck("run", "--thorough", "--no-expect", "--json", "results.json", *selecting(["unbind.int"]))
        (op,) = self.read_json("results.json")["ops"]
        self.assertGreater(op["not_compared"]["the call has over 400 results"], 0)
        self.assertRegex(op["not_sampled"][-1], "the searches that made no call: .*extreme")

    def test_a_refusal_of_a_zero_tensor_agrees_where_data_matters_to_the_op(self):
        self.fakecheck("run", "--thorough", "--no-expect", *selecting(["_unique2", "nonzero"]))

    def test_it_moves_numbers_to_their_bounds_and_changes_the_dtype_of_indices(self):
        lines = self.fakecheck("samples", "--thorough", *selecting(["gather", "huber_loss"])).stdout.splitlines()
        samples = [json.loads(line) for line in lines]
        self.assertIn(0, [each["args"][3] for each in samples if "huber_loss/f32/bound" in each["id"]])
        self.assertIn("i32", [each["tensors"][1]["dtype"] for each in samples if "gather/f32/other" in each["id"]])

    def test_options_that_it_includes_are_refused(self):
        self.assertIn("includes it", self.fakecheck("run", "--thorough", "--symbolic", "--op", "relu", code=2).stderr)

    @needs_plain_build
    def test_a_program_under_a_setting_has_a_repro_in_cpp(self):
        image = {"sizes": [1, 2, 2, 2], "strides": [8, 1, 4, 2], "view": True}
        steps = {"before": [{"op": "alias", "args": [{"t": 0}]}], "after": [{"op": "relu", "args": [{"r": [1, 0]}]}]}
        record = sample("upsample_nearest2d", [image], [{"r": [0, 0]}, [4, 4]], **steps)
        record["settings"] = {"no_grad": True, "default_dtype": "f64", "autocast": "bf16", "mkldnn": False}
        self.write("program.jsonl", json.dumps(record))
        self.write(
            "repro.cpp", self.fakecheck("replay", "--subject", "meta", "--emit", "cpp", "program.jsonl", code=1).stdout
        )
        command = (BUILD / "tests" / "compile_repro").read_text().splitlines()
        self.shell(shlex.join(command))
        self.assertIn("[1, 2, 4, 4][32, 1, 8, 2]", self.shell("./a.out", code=1).stdout)
