"""The harness catches what it claims to."""

import os
import shlex
import signal
import subprocess
import time
import xml.etree.ElementTree as ET

from support import COMMAND, PLANTED, CommandTest, kinds_by_op, processes_in_group

KINDS = """sizes rank strides offset dtype device conj neg alias identity input-metadata output-count presence value
missing-error spurious-error refused crash unsupported-dtype""".split()


def planted(*names):
    return [*PLANTED, *(word for name in names for word in ("--op", "planted::" + name.replace("-", "_")))]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class Planted(CommandTest):
    def test_each_kind_is_reported_as_what_it_is(self):
        found = kinds_by_op(self.results(*planted("right", *KINDS), "--dtype", "f32,c64"))
        expected = {"planted::" + kind.replace("-", "_"): {kind} for kind in KINDS}
        self.assertEqual(found, {"planted::right": set(), **expected})

    def test_a_crash_costs_one_sample_and_is_shrunk(self):
        for name, side in (("crash", "subject"), ("real_crash", "real")):
            (op,) = self.results(*planted(name), "--dtype", "f32")["ops"]
            (cell,), (failure,) = op["cells"], op["failures"]
            self.assertEqual(cell["samples"], 20)
            self.assertTrue(0 < cell["mismatched"] < 20)
            self.assertEqual(failure[side], {"crash": "SIGSEGV"})
            self.assertEqual(failure["sample"]["tensors"][0]["sizes"], [3, 2])

    def test_a_hang_is_a_timeout_and_the_run_goes_on(self):
        hang, right = self.results(*planted("hang", "right"), "--dtype", "f32", "--samples", 1, "--timeout", 2, "-j1")[
            "ops"
        ]
        self.assertEqual(hang["failures"][0]["subject"], {"crash": "timeout"})
        self.assertEqual(right["cells"][0]["valid"], 1)

    def test_a_crash_that_does_not_happen_alone_is_not_blamed(self):
        self.assertEqual(self.results(*planted("innocent"), "--dtype", "f32", code=0)["totals"]["valid"], 20)

    def test_backward_blames_the_inner_op(self):
        self.results(*planted("backward"), "--dtype", "f32", code=0)
        (op,) = self.results(*planted("backward"), "--dtype", "f32", "--backward")["ops"]
        self.assertIn("first departs in planted::strides(", op["failures"][0]["note"])

    def test_a_failure_is_shown_smallest_and_replays(self):
        shown = self.fakecheck(
            "run", "--no-expect", *planted("strides"), "--dtype", "f32", "--junit", "j.xml", code=1
        ).stdout
        self.assertIn(
            "FAIL planted::strides {f32}: strides, 20 of 20 samples\n"
            "  smallest  planted::strides(f32[2,2]{2,1})\n"
            "  real      f32[2,2]{2,1}\n"
            "  subject   f32[2,2]{1,2}\n",
            shown,
        )
        command = shlex.split(shown.partition("  replay    fakecheck ")[2].splitlines()[0])
        self.assertIn("subject   f32[2,2]{1,2}", self.fakecheck(*command, code=1).stdout)
        self.assertIn("strides, 20 of 20", ET.parse(self.folder / "j.xml").find(".//failure").get("message"))

    def test_regen_makes_the_gate_pass_whatever_the_jobs(self):
        selection = [*planted(*KINDS), "--dtype", "f32,c64,i8"]
        for jobs in (1, 2):
            self.fakecheck("regen", *selection, "--expect", f"{jobs}.txt", "--jobs", jobs)
        self.assertEqual((self.folder / "1.txt").read_text(), (self.folder / "2.txt").read_text())
        self.assertEqual(self.results(*selection, "--jobs", 1), self.results(*selection, "--jobs", 2))
        self.fakecheck("run", *selection, "--expect", "1.txt")
        self.assertIn("up to date", self.fakecheck("regen", *selection, "--expect", "1.txt", "--check").stdout)

    def test_an_unexpected_pass_fails_until_it_is_pruned(self):
        line = "xfail planted::right {f32} strides\n"
        (self.folder / "list.txt").write_text(line + "never planted::hang {f32} crash\n")
        selection = [*planted("right", "hang"), "--dtype", "f32", "--expect", "list.txt"]
        self.assertIn("XPASS planted::right", self.fakecheck("run", *selection, code=1).stdout)
        self.fakecheck("regen", *selection, "--check", code=1)
        self.assertIn("- " + line, self.fakecheck("regen", *selection, "--prune").stdout)
        self.fakecheck("run", *selection)

    def test_an_interrupt_leaves_no_process_and_no_file(self):
        command = [COMMAND, "regen", *planted("hang"), "--expect", "list.txt", "--timeout", "600"]
        with subprocess.Popen(command, cwd=self.folder, start_new_session=True) as process:
            self.assertTrue(wait_until(lambda: len(processes_in_group(process.pid)) > 1))
            os.kill(process.pid, signal.SIGINT)
            self.assertEqual(process.wait(60), -signal.SIGINT)
        self.assertTrue(wait_until(lambda: not processes_in_group(process.pid)))
        self.assertEqual(list(self.folder.iterdir()), [])
