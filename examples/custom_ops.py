"""A Python custom op whose fake kernel has a common fault. Record examples of its calls, and then check it:

PYTHONPATH=python:examples python examples/record_examples.py examples.jsonl
fakecheck run --import examples/custom_ops.py --examples examples.jsonl
"""

import torch


@torch.library.custom_op("pyops::scale_channels", mutates_args=())
def scale_channels(image: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    """Multiplies each channel of an NCHW image by its gain."""
    return image * gains.view(1, image.shape[1], 1, 1)


@scale_channels.register_fake
def _(image: torch.Tensor, gains: torch.Tensor) -> torch.Tensor:
    # The fault: the real result keeps the image's order in memory, and this one is always row-major.
    return image.new_empty(image.shape, dtype=torch.result_type(image, gains))
