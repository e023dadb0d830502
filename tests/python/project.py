"""A user's project in a folder of its own, in which Python is run."""

import os
import pathlib
import subprocess
import sys
import tempfile
import textwrap
import unittest

OPS = """
import os

import torch


@torch.library.custom_op("mine::halved", mutates_args=())
def halved(x: torch.Tensor) -> torch.Tensor:
    return x.new_zeros((x.shape[0] + 1) // 2)


@halved.register_fake
def _(x):
    return x.new_empty((x.shape[0] + ("FIXED" in os.environ)) // 2)


@torch.library.custom_op("mine::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x + x


doubled.register_fake(lambda x: x + x)

library = torch.library.Library("mine", "FRAGMENT")
library.define("both(Tensor x) -> Tensor")
library.impl("undefined", lambda x: x, "CPU")
library.define("on_gpu(Tensor x) -> Tensor")
library.impl("on_gpu", lambda x: x + x, "CUDA")
library.impl("both", lambda x: doubled(x).sum(), "CompositeImplicitAutograd")
"""


class ProjectTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.write("mine.py", OPS)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def python(self, *args, code=0, **variables):
        """What it prints."""
        done = subprocess.run(
            [sys.executable, *args],
            cwd=self.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, code, done.stdout)
        return done.stdout
