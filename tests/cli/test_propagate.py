"""The propagate command, on programs and on archives from torch.export."""

import json
import pathlib
import re
import subprocess
import sys
import tempfile
import zipfile

from support import ROOT, CommandTest


def program(*calls, sizes=(4, 3)):
    steps = [{"op": f"aten::{op}", "args": args} for op, *args in calls]
    return json.dumps({"tensors": [{"dtype": "f32", "sizes": sizes}], "calls": steps})


def result(call):
    return {"r": [call, 0]}


INPUT = {"t": 0}
GRAM = program(("t", INPUT), ("mm", INPUT, result(0)), ("relu", result(1)))
DYNAMIC = program(("nonzero", INPUT), ("neg", result(0)), ("sum", result(1)), ("relu", INPUT))


class Programs(CommandTest):
    def propagate(self, text, *args, code=0):
        done = self.fakecheck("propagate", "-", *args, stdin=text, code=code)
        return done.stderr if code == 2 else done.stdout

    def test_it_prints_each_node_the_guards_and_the_peak(self):
        self.assertEqual(
            self.propagate(GRAM),
            "input t0: f32[4,3]{3,1}\n"
            "%0 = aten::t(t0): f32[3,4]{1,3}\n"
            "%1 = aten::mm(t0, %0): f32[4,4]{4,1}\n"
            "%2 = aten::relu(%1): f32[4,4]{4,1}\n"
            "no guards\n"
            "peak memory: 176 bytes\n"
            "  on cpu, in aten::relu\n"
            "  activations      176 bytes\n"
            "  left out: what kernels allocate for themselves\n"
            "PASSED: 3 of 3 nodes answered\n",
        )

    def test_another_device_needs_no_hardware(self):
        shown = self.propagate(program(("ones", [3]), ("add.Tensor", INPUT, result(0))), "--device", "cuda")
        self.assertIn("%1 = aten::add.Tensor(t0, %0): f32[4,3]{3,1} cuda:0\n", shown)

    def test_a_dynamic_dimension_stays_symbolic_or_is_guarded(self):
        self.assertIn("f32[s0,s0]{s0,1}\nno guards", self.propagate(GRAM, "--dynamic", "0:0"))
        shown = self.propagate(program(("view", INPUT, [12])), "--dynamic", "0:-2")
        self.assertIn("guard t0.size(0) == 4\n", shown)

    def test_a_dynamic_op_is_a_graph_break_and_the_rest_goes_on(self):
        shown = self.propagate(DYNAMIC, code=1)
        self.assertRegex(shown, r"%0 = aten::nonzero\(t0\): graph break: .*data")
        self.assertIn("%2 = aten::sum(%1): skipped: needs %0\n%3 = aten::relu(t0): f32[4,3]{3,1}\n", shown)
        self.assertIn("FAILED: 1 of 4 nodes answered, 1 refused, 2 skipped", shown)
        self.assertIn("%1 = aten::neg(%0): i64[u0,2]", self.propagate(DYNAMIC, "--dynamic", "0:0"))

    def test_an_invalid_node_is_shown_with_its_inputs(self):
        shown = self.propagate(program(("relu", INPUT), ("mm", INPUT, result(0))), code=1)
        self.assertRegex(shown, r"%1 = aten::mm\(t0, %0\): invalid: .*\n  t0: f32\[4,3\]\{3,1\}\n  %0: f32\[4,3\]")

    def test_repeat_prints_once_and_stats_count_every_round(self):
        *lines, last = self.propagate(GRAM, "--repeat", 5, "--stats").splitlines(keepends=True)
        self.assertEqual("".join(lines), self.propagate(GRAM))
        stats, once = json.loads(last), json.loads(self.propagate(GRAM, "--stats").splitlines()[-1])
        self.assertEqual(stats["nodes"], 15)
        self.assertGreaterEqual(sum(once["calls"].values()), 3)
        self.assertEqual(stats["calls"], {how: 5 * count for how, count in once["calls"].items()})

    def test_bad_input_exits_2_with_the_cause(self):
        for text, args, cause in (
            (GRAM, ["--dynamic", "0"], "INPUT:DIM"),
            (GRAM, ["--dynamic", "1:0"], "the program has 1 inputs"),
            (GRAM, ["--dynamic", "0:2"], "has 2 dimensions"),
            (GRAM, ["--device", "abacus"], "abacus"),
            (program(("relux", INPUT)), [], "aten::relux"),
            (program(("relu", result(0))), [], "call"),
            ("", [], "holds no program"),
        ):
            with self.subTest(cause):
                self.assertIn(cause, self.propagate(text, *args, code=2))


class Archives(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.models = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        script = [sys.executable, "-B", ROOT / "tests" / "cli" / "exported_models.py"]
        cls.real = json.loads(subprocess.run(script, cwd=cls.models, stdout=subprocess.PIPE, check=True).stdout)

    def assert_as_real(self, shown, real, **symbols):
        """Compares each node with what running the exported program on real tensors gave."""
        nodes = re.findall(r"^%(\w+) = .*: (\w+)\[(.*?)\]\{(.*?)\}\S*$", shown, re.MULTILINE)
        dtypes = {"f32": "torch.float32", "i64": "torch.int64", "b8": "torch.bool"}
        compared = [node for node in nodes if node[0] in real]
        self.assertGreater(len(compared), 0.85 * len(nodes))
        self.assertGreater(len(compared), 8)
        for name, dtype, *texts in compared:
            sizes, strides = (eval(f"[{text}]", dict(symbols)) for text in texts)
            self.assertEqual((name, dtypes[dtype], sizes), (name, real[name]["dtype"], real[name]["sizes"]))
            for size, ours, theirs in zip(sizes, strides, real[name]["strides"], strict=True):
                self.assertTrue(size == 1 or ours == theirs, f"{name}: {strides}, but really {real[name]}")

    def test_a_cnn(self):
        shown = self.fakecheck("propagate", self.models / "cnn.pt2").stdout
        self.assert_as_real(shown, self.real["cnn"][0])
        self.assertIn("the answers agree with the archive's metadata", shown)

    def test_an_encoder_with_a_dynamic_batch(self):
        archive, (three, five) = self.models / "encoder.pt2", self.real["encoder"]
        self.assert_as_real(self.fakecheck("propagate", archive).stdout, three)
        shown = self.fakecheck("propagate", archive, "--dynamic", "tokens:0").stdout
        self.assert_as_real(shown, five, s0=5, s1=5)
        self.assertEqual(re.findall("^guard (.*)", shown, re.MULTILINE), [])

    def test_a_router_with_nonzero(self):
        archive, (real,) = self.models / "router.pt2", self.real["router"]
        self.assertRegex(self.fakecheck("propagate", archive, code=1).stdout, "%nonzero = .*: graph break")
        shown = self.fakecheck("propagate", archive, "--dynamic", "0:0").stdout
        self.assert_as_real(shown, real, s0=10, u0=real["nonzero"]["sizes"][0])

    def edited(self, edit):
        """A copy of the CNN's archive without its weights, with its graph's JSON changed."""
        with zipfile.ZipFile(self.models / "cnn.pt2") as old, zipfile.ZipFile(self.folder / "new.pt2", "w") as new:
            for name in old.namelist():
                content = old.read(name)
                if name.endswith("models/model.json"):
                    edit(graph := json.loads(content))
                    content = json.dumps(graph)
                if "/weights/" not in name:
                    new.writestr(name, content)
        return "new.pt2"

    def test_the_first_node_that_differs_from_the_archive_is_named(self):
        def edit(graph):
            for name in ("add", "linear"):
                graph["graph_module"]["graph"]["tensor_values"][name]["sizes"][1] = {"as_int": 77}

        shown = self.fakecheck("propagate", self.edited(edit), code=1).stdout
        self.assertRegex(shown, r"first node that differs: %add = .* but the archive has f32\[2,77,")

    def test_an_unknown_version_or_a_missing_graph_is_a_clear_error(self):
        for edit, cause in (
            (lambda graph: graph["schema_version"].update(major=99), "schema has version 99"),
            (lambda graph: graph["graph_module"].pop("graph"), "graph"),
        ):
            with self.subTest(cause):
                self.assertIn(cause, self.fakecheck("propagate", self.edited(edit), code=2).stderr)

    def test_a_damaged_archive_is_a_clear_error(self):
        whole = (self.models / "cnn.pt2").read_bytes()
        garbled = whole.replace(b'"graph_module"', b'"graph_module\0')
        for content in (b"", b"no zip file", whole[: len(whole) // 2], garbled):
            (self.folder / "bad.pt2").write_bytes(content)
            self.assertRegex(self.fakecheck("propagate", "bad.pt2", code=2).stderr, r"\Afakecheck: bad.pt2: .*\n\Z")
