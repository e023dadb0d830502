"""Records the custom ops that some code calls. Usage: record_examples.py FILE"""

import sys

import custom_ops
import torch

import fakecheck

with fakecheck.record(sys.argv[1]):
    custom_ops.scale_channels(torch.randn(2, 3, 4, 5), torch.rand(3))
