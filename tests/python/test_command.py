"""`python -m fakecheck`, which the command's `check` and `suggest` become, and the examples that it reads."""

import json
import pathlib
import re

from project import ProjectTest

RECORD = """
import sys

import torch

import fakecheck
import mine

with fakecheck.record("examples.jsonl"):
    getattr(torch.ops.mine, sys.argv[1])(torch.ones(4))
"""


class Command(ProjectTest):
    def fakecheck(self, command, *args, **options):
        return self.python("-m", "fakecheck", command, "--import", "mine", *args, **options)

    def test_check_needs_no_example(self):
        shown = self.fakecheck("check", code=1)
        self.assertIn("FAIL mine::halved: the fake kernel gives other sizes", shown)
        self.assertIn("ok   mine::doubled: checked", shown)
        self.assertIn("left out, with no kernel for cpu: mine::on_gpu", shown)
        self.assertIn("FAILED: 3 overloads, 1 failed", shown)

    def test_suggest_prints_a_kernel(self):
        self.assertIn("(x.shape[0] + 1) // 2", self.fakecheck("suggest", "--op", "mine::halved"))

    def test_a_second_recording_adds_to_the_first_and_composite_ops_are_in_it(self):
        self.write("record.py", RECORD)
        for op in ("halved", "both", "halved"):
            self.python("record.py", op)
        lines = (self.folder / "examples.jsonl").read_text().splitlines()
        self.assertEqual([json.loads(line)["op"] for line in lines], ["mine::halved", "mine::doubled", "mine::both"])
        self.assertIn("PASSED: 3 overloads", self.fakecheck("check", "--examples", "examples.jsonl", FIXED="1"))

    def test_a_recording_leaves_a_file_of_another_kind_alone(self):
        self.write("record.py", RECORD)
        self.write("examples.jsonl", "my notes")
        self.assertIn("something other than samples", self.python("record.py", "halved", code=1))
        self.assertEqual((self.folder / "examples.jsonl").read_text(), "my notes")

    def test_bad_input_exits_2_with_its_cause(self):
        self.write("bad.jsonl", "\n{\n")
        causes = {"--op=nowhere": "matches no op", "--examples=bad.jsonl": "bad.jsonl:2", "--import=absent": "absent"}
        causes |= {"--op=mine::on_gpu": "has a kernel for cpu", "--device=gpu": "--device gpu"}
        for option, cause in causes.items():
            with self.subTest(option):
                self.assertIn(cause, self.fakecheck("check", option, code=2))


class Readme(ProjectTest):
    def test_its_failure_is_what_the_example_prints(self):
        root = pathlib.Path(__file__).resolve().parents[2]
        example = root / "examples" / "test_pack.py"
        shown = self.python("-m", "pytest", "-p", "no:cacheprovider", example, code=1).replace(f"{root}/", "")
        failure = re.search(r"(?ms)^```\n(myops::pack.*?)^```", (root / "README.md").read_text())[1]
        for line in failure.splitlines():
            self.assertIn(line, shown)
