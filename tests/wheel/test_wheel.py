"""An installed wheel, outside the checkout. Run it with the Python that has the wheel, torch and pytest."""

import importlib.metadata
import pathlib
import subprocess
import sys
import tempfile
import unittest

OPS = """
import torch

def define(name, fake):
    @torch.library.custom_op(f"mine::{name}", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    op.register_fake(fake)
    return op

right = define("right", lambda x: x * 2)
wrong = define("wrong", lambda x: x.new_empty(x.shape))
"""
SUITE = """
import ops, torch

def test_both():
    assert torch.equal(ops.right(torch.ones(2, 3)), ops.wrong(torch.ones(2, 3)))
"""


class Wheel(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        (self.folder / "ops.py").write_text(OPS)

    def shown(self, command, *args, code=0):
        words = [pathlib.Path(sys.executable).with_name(command), *args]
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_check_tells_a_right_fake_kernel_from_a_wrong_one(self):
        program = "import fakecheck, ops, torch; fakecheck.check(ops.{}, (torch.ones(2, 3),))"
        self.shown("python", "-c", program.format("right"))
        self.assertRegex(self.shown("python", "-c", program.format("wrong"), code=1), r"(?s)CheckError.*strides")

    def test_pytest_finds_the_plugin(self):
        (self.folder / "test_ops.py").write_text(SUITE)
        self.assertIn("1 passed", self.shown("pytest"))
        self.assertRegex(self.shown("pytest", "--fakecheck", code=1), r"(?s)FAILED [^\n]*wrong.*1 failed, 2 passed")

    def test_the_command_works_through_python(self):
        run = ["run", "--import", "ops", "--dtype", "f32", "--samples", "20", "--valid-only", "--jobs", "1", "--op"]
        self.shown("fakecheck", *run, "mine::right")
        self.assertIn("FAIL mine::wrong {f32}: strides", self.shown("fakecheck", *run, "mine::wrong", code=1))
        self.assertIn("def fake(x", self.shown("fakecheck", "suggest", "--import", "ops", "--op", "mine::wrong"))

    def test_our_fake_tensors_run_or_say_that_they_were_not_built_for_this_torch(self):
        minor = ".".join(importlib.metadata.version("torch").split(".")[:2])
        if f"(LibTorch {minor}." in self.shown("fakecheck", "--version"):
            self.assertIn("PASSED", self.shown("fakecheck", "run", "--op", "relu"))
        else:
            self.assertRegex(self.shown("fakecheck", "run", "--op", "relu", code=2), "built (for|without) torch 2")


if __name__ == "__main__":
    unittest.main()
