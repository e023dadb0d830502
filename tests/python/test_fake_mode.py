"""`fakecheck.fake_mode`, against real runs of the same code."""

import copy
import itertools
import os
import subprocess
import sys
import unittest

import torch
from torch import nn

import fakecheck


@torch.library.custom_op("faking::widened", mutates_args=())
def widened(x: torch.Tensor) -> torch.Tensor:
    raise AssertionError("the real kernel ran")


widened.register_fake(lambda x: x.new_empty(*x.shape, 3).transpose(0, -1))


@torch.library.custom_op("faking::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


@torch.library.custom_op("faking::positives", mutates_args=())
def positives(x: torch.Tensor) -> torch.Tensor:
    return x[x > 0]


positives.register_fake(lambda x: x.new_empty(torch.library.get_ctx().new_dynamic_size()))


def is_fake(tensor):
    return "fake_tensor(" in repr(tensor)


def metadata(tensors):
    return [(each.dtype, each.shape, each.stride(), each.requires_grad) for each in tensors]


def network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(2), nn.TransformerEncoderLayer(36, 2, 16)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def two_steps():
    model = network()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            output = model(torch.randn(2, 3, 8, 8))
        output.sum().backward()
        optimizer.step()
    state = [value for each in optimizer.state.values() for value in each.values()]
    return [output, *(each.grad for each in model.parameters()), *state]


class Models(unittest.TestCase):
    def test_training_gives_the_real_metadata(self):
        with fakecheck.fake_mode():
            fakes = two_steps()
        self.assertTrue(all(map(is_fake, fakes)))
        self.assertEqual(metadata(fakes), metadata(two_steps()))

    def test_cuda_needs_no_gpu_and_no_memory(self):
        with fakecheck.fake_mode(), torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            output = nn.Linear(2**20, 2**20).cuda()(torch.ones(2, 2**20, device="cuda")).t()
        text = "fake_tensor(..., size=(1048576, 2), stride=(1, 1048576), dtype=torch.bfloat16, device='cuda:0')"
        self.assertEqual(repr(output), text)

    @unittest.skipIf(torch.cuda.is_available(), "a real GPU answers for itself")
    def test_the_capability_is_that_of_the_modes_gpu(self):
        with fakecheck.fake_mode():
            with fakecheck.fake_mode(gpu="sm100"):
                self.assertEqual(torch.cuda.get_device_capability("cuda"), (10, 0))
            self.assertEqual(torch.cuda.get_device_capability("cuda"), (8, 0))
            with self.assertRaisesRegex(fakecheck.UnsupportedOpError, "get_device_properties: it describes a real GPU"):
                torch.cuda.get_device_properties("cuda")

    def test_a_backward_on_cuda_works_if_fake_mode_is_imported_first_and_says_so_otherwise(self):
        def run(*imports):
            step = "x = torch.ones(2, device='cuda', requires_grad=True); (x * x).sum().backward(); print(x.grad)"
            program = "\n".join(
                [*imports, f"with fake_mode(): {step}", "torch.ones(2).requires_grad_().sum().backward()"]
            )
            no_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
            return subprocess.run(
                [sys.executable, "-c", program], env=no_gpu, capture_output=True, text=True, check=False
            )

        early = run("from fakecheck import fake_mode", "import torch")
        self.assertEqual(early.returncode, 0, early.stderr)
        self.assertEqual(early.stdout, "fake_tensor(..., size=(2,), dtype=torch.float32, device='cuda:0')\n")
        late = run("import torch", "from fakecheck import fake_mode")
        self.assertRegex(late.stderr, "UnsupportedOpError: .* before `import torch`")

    def test_a_converted_module_keeps_its_ties_and_leaves_the_real_one_alone(self):
        real = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4), nn.BatchNorm1d(4))
        real[1].weight = real[0].weight
        inputs = {"x": torch.ones(2, 4)}
        with fakecheck.fake_mode() as mode:
            fake, batch = mode.from_real([real, inputs])
            copy.deepcopy(fake)(batch["x"]).sum().backward()
        self.assertIs(fake[1].weight, fake[0].weight)
        self.assertTrue(all(map(is_fake, [*fake.state_dict().values(), batch["x"]])))
        self.assertEqual((real[0].weight.grad, real[2].num_batches_tracked.item()), (None, 0))

    def test_a_custom_op_needs_only_its_fake_kernel(self):
        with fakecheck.fake_mode():
            self.assertEqual(widened(torch.ones(2, 5)).stride(), (1, 3, 15))

    def test_literals_and_small_ranges_have_values(self):
        with fakecheck.fake_mode():
            self.assertEqual((torch.linspace(0, 1, 3) * torch.tensor(2)).tolist(), [0, 1, 2])
            self.assertEqual(torch.tensor([1, 2], device="cuda").sum().item(), 3)

    def test_the_process_is_as_before_afterwards(self):
        before = (torch.Tensor.__deepcopy__, torch.Tensor.__format__, torch.cuda._lazy_init)
        with self.assertRaises(KeyError), fakecheck.fake_mode(), fakecheck.fake_mode():
            raise KeyError
        self.assertEqual((torch.Tensor.__deepcopy__, torch.Tensor.__format__, torch.cuda._lazy_init), before)
        self.assertEqual(repr(torch.ones(2) + 1), "tensor([2., 2.])")


class Errors(unittest.TestCase):
    def test_each_names_the_op_and_the_line(self):
        real = nn.Linear(2, 2)
        for kind, op, call in (
            (fakecheck.DataDependentError, "aten::_local_scalar_dense", lambda x: x.sum().item()),
            (fakecheck.DataDependentError, "aten::nonzero", lambda x: x.nonzero()),
            (fakecheck.DataDependentError, "faking::positives", lambda x: positives(x)),
            (fakecheck.FakeError, "aten::mm", lambda x: x @ torch.ones(3, 3)),
            (fakecheck.FakeError, "aten::mul.Tensor", lambda x: x * real.weight),
        ):
            with self.subTest(op), fakecheck.fake_mode(), self.assertRaises(kind) as caught:
                call(torch.ones(2, 2))
            self.assertIs(type(caught.exception), kind)
            self.assertEqual(caught.exception.op, op)
            self.assertIn(f"called at {__file__}:{call.__code__.co_firstlineno}", str(caught.exception))

    def test_a_read_without_an_op_is_typed_where_the_block_ends(self):
        with self.assertRaises(fakecheck.DataDependentError), fakecheck.fake_mode():
            torch.ones(2).tolist()

    def test_a_custom_op_without_a_fake_kernel_is_unsupported(self):
        with fakecheck.fake_mode(), self.assertRaisesRegex(fakecheck.UnsupportedOpError, "faking::opaque"):
            opaque(torch.ones(2))


class Memory(unittest.TestCase):
    def step(self, batch=256):
        model = nn.Sequential(nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 1000))
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(torch.randn(batch, 128)), torch.randint(9, (batch,))).backward()
            optimizer.step()
        return sum(each.nbytes for each in model.parameters())

    def test_the_peak_is_the_profilers(self):
        with torch.profiler.profile(profile_memory=True) as profile:
            self.step()
        events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
        real = max(itertools.accumulate(event.nbytes() for event in events if event.name() == "[memory]"))
        with fakecheck.fake_mode() as mode:
            weights = self.step()
        peak = mode.peak_memory()
        self.assertAlmostEqual(peak.bytes / real, 1, delta=0.01)
        self.assertEqual((peak.parameters, peak.gradients, peak.optimizer_state), (weights, weights, 2 * weights + 16))
        self.assertEqual(peak.bytes, 4 * weights + 16 + peak.activations + peak.temporaries)

    def test_the_inside_of_a_composite_counts_and_cuda_rounds(self):
        with fakecheck.fake_mode() as mode:
            nn.functional.cross_entropy(torch.ones(1000, 1000, device="cuda"), torch.ones(1000, device="cuda").long())
        self.assertEqual(mode.peak_memory().bytes, 2 * 4_000_256 + 8192 + 2 * 512)
        self.assertEqual(mode.peak_memory("cpu").bytes, 0)

    def test_the_largest_batch_fits_and_the_next_does_not(self):
        mode = fakecheck.fake_mode()
        self.assertEqual(mode.largest_batch(lambda batch: torch.ones(batch, 100).relu(), 800 * 37 + 799), 37)
        self.assertEqual(mode.largest_batch(lambda batch: torch.ones(batch, 100), 399), 0)
