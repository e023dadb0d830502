"""`fakecheck.check`, called as a test would call it."""

import ctypes
import functools
import os
import pathlib
import random
import re
import signal
import tempfile
import textwrap
import unittest
from unittest import mock

import torch
from planted_ops import BUGGY, CORRECT, dense, need, r
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode

import fakecheck


def defined(fake=dense, mutates=()):
    def define(real):
        op = torch.library.custom_op(f"checked::{real.__name__}", real, mutates_args=mutates)
        if fake:
            op.register_fake(fake)
        return op

    return define


def kinds_in(results):
    return {kind for result in results.values() if result != "SUCCESS" for kind in result.kinds}


@functools.cache
def message_for(name):
    op, args, _ = BUGGY[name]
    try:
        fakecheck.check(op, args)
    except AssertionError as error:
        return str(error)
    raise AssertionError(f"{name} passed")


def code_in(message):
    """The indented blocks."""
    return [textwrap.dedent(block) for block in re.findall(r"(?m)(?:^    \S.*\n(?:\n*    .*\n)*)", message)]


class OneExample(unittest.TestCase):
    def test_each_planted_bug_is_found(self):
        for name, (op, args, kind) in BUGGY.items():
            with self.subTest(name):
                self.assertIn(kind, kinds_in(fakecheck.check(op, args, raise_exception=False)))

    def test_correct_ops_pass(self):
        for name, (op, args) in CORRECT.items():
            with self.subTest(name):
                results = fakecheck.check(op, args)
                self.assertEqual(set(results.values()), {"SUCCESS"})
                self.assertGreater(int(re.search(r"(\d+) valid calls", results.summary)[1]), 50)
                self.assertEqual("left to the data" in results.summary, name == "selected")


class Failure(unittest.TestCase):
    def test_it_shows_the_smallest_call_both_answers_and_the_place(self):
        message = message_for("block_scales")
        self.assertIn("x = torch.ones((1, 32))\n    torch.ops.planted.block_scales(x)", message)
        self.assertRegex(message, r"real  f32\[1,1\].*\n  fake  f32\[1,0\]")
        line = BUGGY["block_scales"][0]._abstract_fn.__code__.co_firstlineno
        self.assertIn(f"planted_ops.py:{line}\n", message)

    def test_it_finds_the_place_of_a_meta_kernel(self):
        library = torch.library.Library("checked", "FRAGMENT")
        library.define("by_hand(Tensor x) -> Tensor")
        library.impl("by_hand", lambda x: x.clone(), "CPU")
        library.impl("by_hand", dense, "Meta")
        with self.assertRaisesRegex(fakecheck.CheckError, f"planted_ops.py:{dense.__code__.co_firstlineno}\n"):
            fakecheck.check(torch.ops.checked.by_hand, (r(3, 4),))

    def test_its_call_differs_in_plain_torch(self):
        for name in ("attention", "padded", "made_contiguous"):
            with self.subTest(name):
                *inputs, call = code_in(message_for(name))[0].splitlines()
                scope = {"torch": torch}
                exec("\n".join(inputs), scope)
                real = eval(call, scope)
                with FakeTensorMode() as mode:
                    fakes = {key: mode.from_tensor(each) for key, each in scope.items() if isinstance(each, Tensor)}
                    fake = eval(call, scope | fakes)
                self.assertNotEqual((real.shape, real.stride()), (fake.shape, fake.stride()))

    def test_data_is_shown_only_where_it_is_needed(self):
        self.assertNotIn("torch.tensor(", code_in(message_for("attention"))[0])
        self.assertIn("cu_seqlens = torch.tensor([0, ", message_for("padded"))

    def test_it_has_a_kernel_that_is_right(self):
        scope = {}
        exec(code_in(message_for("block_scales"))[-1], scope)
        self.assertEqual(scope["fake"](torch.empty(7, 416)).shape, (7, 4))

    def test_a_backward_that_raises_does_so_in_plain_torch(self):
        with self.assertRaisesRegex(RuntimeError, "invalid gradient"):
            exec(code_in(message_for("product"))[0], {"torch": torch})

    def test_an_op_with_no_fake_kernel_fails_and_gets_one(self):
        @defined(fake=None)
        def unfinished(x: Tensor) -> Tensor:
            return x.new_zeros(x.numel() * 3)

        with self.assertRaisesRegex(fakecheck.CheckError, r"(?s)no fake answer.*x\.numel\(\) \* 3"):
            fakecheck.check(unfinished, (r(2, 3),))


class TheCallersProcess(unittest.TestCase):
    def test_arguments_and_random_state_stay_as_they_were(self):
        @defined(mutates=("x",), fake=None)
        def jitter(x: Tensor) -> None:
            x.add_(torch.rand_like(x) + random.random())

        x = r(3, 4)
        before = x.clone(), x._version, torch.get_rng_state(), random.getstate(), torch.get_num_threads()
        fakecheck.check(jitter, (x,))
        after = x, x._version, torch.get_rng_state(), random.getstate(), torch.get_num_threads()
        torch.testing.assert_close(after[:3], before[:3], rtol=0, atol=0)
        self.assertEqual(after[3:], before[3:])

    def test_a_crash_of_the_real_kernel_costs_one_call(self):
        @defined(fake=lambda x: x.new_empty(min(x.shape[0], 100)))
        def fragile(x: Tensor) -> Tensor:
            need(x.dim() == 1)
            if len(x) == 7:
                ctypes.string_at(0)
            return x.contiguous().clone()

        with self.assertRaisesRegex(fakecheck.CheckError, r"(?s)ones\(\(101,\)\).*real kernel crashed \(SIGSEGV\)"):
            fakecheck.check(fragile, (r(4),))

    def test_a_kernel_that_spoils_its_fork_gets_a_fresh_one(self):
        @defined()
        def spoiling(x: Tensor) -> Tensor:
            if x.numel() == 33 and not spoilt.exists():
                spoilt.touch()
                torch.equal = None
            return x.contiguous().clone()

        with mock.patch("torch.equal", torch.equal), tempfile.TemporaryDirectory() as folder:
            spoilt = pathlib.Path(folder, "spoilt")
            self.assertEqual(kinds_in(fakecheck.check(spoiling, (r(4),))), set())
            self.assertTrue(spoilt.exists())

    def test_a_hang_costs_one_call(self):
        @defined()
        def stuck(x: Tensor) -> Tensor:
            need(x.dim() == 1)
            if len(x) == 4097:
                signal.pause()
            return x.contiguous().clone()

        self.assertIn("real kernel crashed (timeout)", fakecheck.check(stuck, (r(4),)).summary)

    def test_a_crash_of_the_fake_kernel_is_a_finding(self):
        @defined(fake=lambda x: os.abort() if x.shape[0] == 33 else dense(x))
        def aborting(x: Tensor) -> Tensor:
            need(x.dim() == 1)
            return x.contiguous().clone()

        self.assertIn("crash", kinds_in(fakecheck.check(aborting, (r(4),), raise_exception=False)))

    def test_a_kernel_that_needs_this_process_is_run_in_it(self):
        pid = os.getpid()

        @defined()
        def at_home(x: Tensor) -> Tensor:
            need(os.getpid() == pid)
            return x.clone()

        state = torch.get_rng_state()
        self.assertEqual(kinds_in(fakecheck.check(at_home, (r(3, 4),), raise_exception=False)), {"strides"})
        self.assertTrue(torch.equal(torch.get_rng_state(), state))

    def test_no_path_is_made_up(self):
        @defined()
        def dumped(x: Tensor, path: str) -> Tensor:
            pathlib.Path(folder, path).touch()
            return x.contiguous().clone()

        with tempfile.TemporaryDirectory() as folder:
            fakecheck.check(dumped, (r(3), "log"))
            with self.assertRaisesRegex(ValueError, "no value can be made up for `path`"):
                fakecheck.check(dumped)
            self.assertEqual(os.listdir(folder), ["log"])

    def test_it_works_under_no_grad_and_inference_mode(self):
        op, args, kind = BUGGY["doubled"]
        for mode in (torch.no_grad, torch.inference_mode):
            with self.subTest(mode.__name__), mode():
                self.assertIn(kind, kinds_in(fakecheck.check(op, args, raise_exception=False)))


class Arguments(unittest.TestCase):
    def test_an_op_may_be_a_packet_and_take_keywords(self):
        results = fakecheck.check(
            torch.ops.planted.maybe_transposed, (), {"x": r(4, 4), "transposed": False}, raise_exception=False
        )
        self.assertIn("sizes", kinds_in(results))

    def test_test_utils_chooses_the_parts(self):
        op, args, _ = BUGGY["step"]
        self.assertEqual(fakecheck.check(op, args, test_utils="test_faketensor"), {"test_faketensor": "SUCCESS"})
        with self.assertRaisesRegex(fakecheck.CheckError, "never changes state"):
            fakecheck.check(op, args, test_utils=["test_schema"])

    def test_invalid_calls_count_only_on_request(self):
        @defined()
        def of_matrix(x: Tensor) -> Tensor:
            need(x.dim() == 2)
            return x.contiguous().clone()

        fakecheck.check(of_matrix, (r(3, 4),))
        results = fakecheck.check(of_matrix, (r(3, 4),), valid_only=False, raise_exception=False)
        self.assertEqual(kinds_in(results), {"missing-error"})

    def test_bad_input_names_its_cause(self):
        op, (a, b) = CORRECT["matmul"]
        cases = [
            (TypeError, "but got builtin_function", (torch.mm, (a, b)), {}),
            (TypeError, r"Write \(x,\)", (op, a), {}),
            (TypeError, "missing the argument 'b'", (op, (a,)), {}),
            (TypeError, "unknown argument 'c'", (op, (a, b), {"c": 1}), {}),
            (ValueError, "cannot be multiplied", (op, (a, b[:2])), {}),
            (ValueError, "test_utils has 'schema'", (op, (a, b)), {"test_utils": "schema"}),
        ]
        for error, cause, args, options in cases:
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                fakecheck.check(*args, **options)


class NoExample(unittest.TestCase):
    def test_errors_lead_to_a_valid_call(self):
        @defined(fake=lambda x, scales, kind: x.new_empty(x.shape[0], x.shape[1] // 64))
        def picky(x: Tensor, scales: Tensor, kind: str) -> Tensor:
            need(x.dim() == 3, "x must be 3-D")
            need(x.dtype == torch.uint8, "x must be torch.uint8")
            need(x.shape[-1] % 48 == 0, "the width must be a multiple of 48")
            need(scales.dim() == 1, "scales must be 1-D")
            need(kind in ("nf4", "fp4"), "kind must be 'nf4' or 'fp4'")
            return x.new_zeros(x.shape[0], x.shape[1])

        with self.assertRaisesRegex(fakecheck.CheckError, r"other sizes"):
            fakecheck.check(picky)

    def test_finding_none_is_an_error_with_the_furthest_message(self):
        @defined()
        def hopeless(x: Tensor) -> Tensor:
            raise RuntimeError("needs a licence")

        with self.assertRaisesRegex(ValueError, "no valid call.*needs a licence"):
            fakecheck.check(hopeless)
