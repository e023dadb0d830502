"""Archives with higher-order and unknown ops, at other sizes, and their memory."""

import pathlib
import re
import subprocess
import sys
import tempfile

from support import CommandTest


class Archives(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.archives = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        script = pathlib.Path(__file__).with_name("exported_blocks.py")
        subprocess.run([sys.executable, script], cwd=cls.archives, capture_output=True, check=True)

    def shown(self, name, *args, code=0):
        done = self.fakecheck("propagate", self.archives / f"{name}.pt2", *args, code=code)
        return done.stdout + done.stderr

    def last_result(self, *args):
        return [line for line in self.shown(*args).splitlines() if line.startswith("%")][-1].rpartition(": ")[2]

    def parts(self, *args):
        return {name: int(count) for name, count in re.findall(r"(?m)^ *([a-z ]+?):? +(\d+) bytes", self.shown(*args))}

    def test_blocks_agree_with_the_archive_and_keep_the_batch(self):
        for name, result in {
            "cond": "f32[s0,4]{4,1}",
            "while_loop": "f32[s0,4]{4,1}",
            "scan": "f32[s0,2]{2,1}",
            "map": "f32[s0,3]{3,1}",
            "effects": "f32[s0,4]{4,1}",
        }.items():
            with self.subTest(name):
                self.assertIn("the answers agree", self.shown(name))
                self.assertEqual(self.last_result(name, "--dynamic", "archive"), result)
                self.assertIn("no guards", self.shown(name, "--dynamic", "0:0"))

    def test_autocast_blocks_nest_and_move_with_the_tensors(self):
        self.assertEqual(re.findall(r"linear.*: (\w+)\[", self.shown("autocast")), ["bf16", "f32"])
        self.assertEqual(re.findall(r"linear.*: (\w+)\[", self.shown("autocast", "--device", "cuda")), ["bf16", "f32"])

    def test_requires_grad_counts_where_attention_chooses(self):
        self.assertIn("the answers agree", self.shown("attention"))

    def test_operators_on_sizes_hold_at_other_sizes(self):
        self.assertEqual(self.last_result("sizes"), "f32[12]{1}")
        self.assertEqual(self.last_result("sizes", "--dynamic", "0:0=1"), "f32[3]{1}")

    def test_another_size_moves_the_dimensions_that_are_declared_equal(self):
        self.assertEqual(self.last_result("plain", "--dynamic", "y:0=1"), "f32[1,4]{4,1}")
        self.assertIn("expected a size", self.shown("plain", "--dynamic", "0:0=-1", code=2))

    def test_a_guard_names_its_node(self):
        self.assertIn("guard x.size(0) == 3\n  from %add, aten::add.Tensor\n", self.shown("meta", "--dynamic", "0:0"))

    def test_weights_move_from_meta(self):
        self.assertEqual(self.last_result("meta", "--device", "cuda"), "f32[3,4]{4,1} cuda:0")

    def test_an_unknown_op_or_block_costs_its_own_node(self):
        shown = self.shown("custom", "--dynamic", "0:0")
        self.assertIn("unknown: there is no op blocks::doubled, so its results are taken from the archive", shown)
        self.assertIn("PASSED: 2 of 3 nodes answered, 1 taken from the archive", shown)
        self.assertEqual(self.last_result("custom", "--dynamic", "0:0"), "f32[4,2*s0]{1,4}")
        self.assertIn("associative_scan is not supported", self.shown("unknown"))

    def test_import_brings_in_a_python_op(self):
        shown = self.shown("custom", "--import", self.archives / "ops.py")
        self.assertIn("the answers agree with the archive's metadata\nPASSED: 3 of 3", shown)

    def test_the_peak_has_its_parts(self):
        batch = ["--dynamic", "0:0=1000"]
        inference, training = self.parts("loss", *batch), self.parts("loss", *batch, "--train", "adamw")
        # The inputs, the logits and the labels; and log_softmax's result, and the weight of nll_loss, inside the loss.
        expected = {"parameters": 80, "activations": 3 * 16_000 + 8000 + 4, "temporaries": 16_000 + 4}
        self.assertEqual(inference, {"peak memory": sum(expected.values()), **expected})
        self.assertEqual(training["optimizer state"], 160)
        self.assertGreater(training["peak memory"], inference["peak memory"])

    def test_the_largest_batch_fits_and_the_next_does_not(self):
        shown = self.shown("loss", "--dynamic", "archive", "--train", "sgd", "--fit", "1MiB")
        size = int(re.search(r"largest x.size\(0\) that fits in 1048576 bytes: (\d+)\n", shown)[1])
        peaks = [self.parts("loss", "--dynamic", f"0:0={n}", "--train", "sgd")["peak memory"] for n in (size, size + 1)]
        self.assertEqual([peak <= 2**20 for peak in peaks], [True, False])
        self.assertIn("--fit needs --dynamic", self.shown("loss", "--fit", "1GB", code=2))
