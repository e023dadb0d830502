"""No command loses a list's lines, an input, or the work of a run."""

import json
import os
import signal
import subprocess
import time

from days import DAYS, OLD_HEADER, DaysTest, with_faults
from support import COMMAND, PLANTED, processes_in_group

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
META = ["--op", "relu*", "--dtype", "f32,b8", "--samples", 5]


class Pruning(DaysTest):
    def test_another_subject_device_or_mode_is_refused(self):
        self.fakecheck("regen", "--subject", "meta", *META, "--expect", "list.txt")
        before = self.read("list.txt")
        for other in ([], ["--subject", "meta", "--backward"], ["--subject", "real"]):
            for command in (["regen", "--prune"], ["regen"], ["run"]):
                shown = self.fakecheck(*command, *other, *META, "--expect", "list.txt", code=2).stderr
                self.assertIn("is a list for meta.cpu,", shown)
        self.write("list.txt", before.replace("device=cpu", "device=cuda"))
        self.fakecheck("regen", "--prune", "--subject", "meta", *META, "--expect", "list.txt", code=2)

    def test_an_older_list_goes_by_its_name(self):
        text = OLD_HEADER + "xfail days::op0 {f32} sizes\nxfail days::op1 {f32} sizes\n"
        for name in ("meta.cpu.txt", "fake.cuda.txt", "fake.cpu.backward.txt", "python.txt"):
            self.write(name, text)
            self.assertIn("by its name", self.day("regen", ["sizes:0123"], "--prune", expect=name, code=2))
            self.assertEqual(self.read(name), text)
        self.write("fake.cpu.txt", text)
        self.day("regen", ["sizes:0123"], "--prune", expect="fake.cpu.txt")
        self.assertEqual(self.lines("fake.cpu.txt"), ["xfail days::op0 {f32} sizes"])

    def test_an_older_list_is_never_emptied(self):
        self.write("list.txt", OLD_HEADER + "xfail days::op0 {f32} sizes\n")
        self.assertIn("would lose every selected line", self.day("regen", [], "--prune", code=2))
        self.assertEqual(len(self.lines()), 1)


class Files(DaysTest):
    def test_regens_side_by_side_keep_each_others_lines(self):
        faults = with_faults(["sizes:0123"] * 6)
        command = [COMMAND, "regen", *DAYS, "--dtype", "f32", "--expect", "list.txt", "--samples", "500", "--op"]
        runs = [subprocess.Popen([*command, f"days::op{op}"], cwd=self.folder, env=faults, **QUIET) for op in range(6)]
        self.assertEqual([run.wait() for run in runs], [0] * 6)
        self.assertEqual(
            self.lines(), [f"xfail days::op{op} {{f32}} sizes  # place: rule days::op{op}" for op in range(6)]
        )

    def test_a_report_overwrites_no_input(self):
        self.write("list.txt", "xfail days::op0 {f32} sizes\n")
        self.write("other.txt", OLD_HEADER)
        self.write("ops.txt", "days::op0\n")
        (self.folder / "link.json").symlink_to("list.txt")
        before = {path.name: path.read_text() for path in self.folder.iterdir()}
        for words in (
            ["--json", "list.txt"],
            ["--junit", "./list.txt"],
            ["--html", "link.json"],
            ["--markdown", "other.txt"],
            ["--op", "@ops.txt", "--json", "ops.txt"],
            ["--json", "both", "--junit", "both"],
        ):
            with self.subTest(words):
                self.assertRegex(self.day("run", [], *words, code=2), "would overwrite|both name")
        self.assertEqual({path.name: path.read_text() for path in self.folder.iterdir()}, before)


class Stopped(DaysTest):
    def stop(self, how, *args):
        """Stops a run that has finished `planted::dtype`, and hangs in `planted::hang`."""
        ops = [word for op in ("dtype", "hang", "right") for word in ("--op", "planted::" + op)]
        command = [COMMAND, "run", *PLANTED, *ops, "--dtype", "f32", "--no-expect", "-j1", "--timeout", "600", *args]
        with subprocess.Popen(command, cwd=self.folder, start_new_session=True, stdout=subprocess.PIPE) as run:
            while not any(self.is_paused(pid) for pid in processes_in_group(run.pid) if pid != run.pid):
                self.assertIsNone(run.poll())
                time.sleep(0.05)
            time.sleep(0.5)
            how(run.pid)
            return run.communicate(timeout=60)[0].decode(), run.returncode

    @staticmethod
    def is_paused(pid):
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "S"

    def test_what_was_finished_is_written_and_marked(self):
        for kill, number in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)):
            shown, code = self.stop(lambda pid, kill=kill, number=number: kill(pid, number), "--json", "r.json")
            self.assertEqual(code, -number)
            self.assertIn("UNFINISHED", shown)
            results = self.read_json("r.json")
            self.assertEqual((results["finished"], results["passed"]), (False, False))
            self.assertEqual([op["op"] for op in results["ops"]], ["planted::dtype"])
            self.assertIn("unfinished", self.fakecheck("report", "r.json", code=2).stderr)
            self.fakecheck("regen", "--from", "r.json", "--expect", "list.txt", code=2)

    def test_the_baseline_is_not_replaced_by_a_part(self):
        before = self.results(*PLANTED, "--op", "planted::dtype", "--dtype", "f32")
        self.stop(lambda pid: os.kill(pid, signal.SIGTERM), "--json", "results.json", "--baseline", "results.json")
        self.assertEqual(self.read_json("results.json"), before)
        self.assertFalse(self.read_json("results.json.unfinished")["finished"])


class Merging(DaysTest):
    def shard(self, index, *args, **variables):
        words = ["run", "--op", "relu*", "--dtype", "f32", "--examples", "calls.jsonl", "--no-expect", *args]
        self.fakecheck(*words, "--shard", f"{index}/2", "--json", f"{index}.json", env={**os.environ, **variables})

    def example(self, size):
        self.write(
            "calls.jsonl",
            json.dumps({"op": "aten::relu", "tensors": [{"dtype": "f32", "sizes": [size]}], "args": [{"t": 0}]}),
        )

    def assert_refused(self, cause):
        self.assertIn(cause, self.fakecheck("report", "1.json", "2.json", code=2).stderr)

    def test_shards_of_two_runs_are_not_merged(self):
        self.example(2)
        self.shard(1, FAKECHECK_RUN_ID="")
        self.shard(2, "--timeout", 5, FAKECHECK_RUN_ID="")
        self.assert_refused("timeout")
        self.shard(2, FAKECHECK_RUN_ID="tonight")
        self.assert_refused("run id")
        self.shard(2, FAKECHECK_RUN_ID="")
        self.fakecheck("report", "1.json", "2.json")

        second = self.read_json("2.json")
        run = second["run"]
        self.write("2.json", json.dumps({**second, "run": {**run, "started": run["started"] + 24 * 3600}}))
        self.assert_refused("hours before")
        for build in ("build of torch or of an imported module", "build of fakecheck"):
            self.assertTrue(run["origin"][build])
            self.write("2.json", json.dumps({**second, "run": {**run, "origin": {**run["origin"], build: "0"}}}))
            self.assert_refused(build)

        self.example(3)
        self.shard(2, FAKECHECK_RUN_ID="")
        self.assert_refused("examples")
