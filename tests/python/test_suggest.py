"""`fakecheck.suggest`, judged on calls that it never saw."""

import unittest
import warnings

import torch
from kernels_to_infer import OPS, answers
from planted_ops import need, r
from torch import Tensor

import fakecheck


class Suggest(unittest.TestCase):
    def test_each_kernel_is_right_on_other_calls(self):
        for name, (op, args, others) in OPS.items():
            with self.subTest(name), warnings.catch_warnings():
                warnings.filterwarnings("error", "no exact fake kernel")
                source = fakecheck.suggest(op, args)
                for other in others:
                    self.assertEqual(*answers(source, (op, *other)), source)

    def test_a_kernel_is_short_and_compiles_once_for_all_sizes(self):
        @torch.library.custom_op("suggested::pairs", mutates_args=())
        def pairs(x: Tensor) -> Tensor:
            need(x.dim() == 2)
            return x.new_zeros(x.shape[0], (x.shape[1] + 1) // 2)

        source = fakecheck.suggest(pairs, (r(4, 4),))
        self.assertEqual(source, "def fake(x):\n    return x.new_empty([x.shape[0], (x.shape[1] + 1) // 2])\n")
        scope, graphs = {}, []
        exec(source, scope)
        pairs.register_fake(scope["fake"])
        compiled = torch.compile(lambda x: pairs(x) + 1, dynamic=True, backend=lambda g, _: graphs.append(g) or g)
        self.assertEqual([compiled(r(n, n + 3)).shape for n in (4, 9)], [(4, 4), (9, 6)])
        self.assertEqual(len(graphs), 1)

    def test_where_none_fits_it_says_so_and_gives_the_closest(self):
        @torch.library.custom_op("suggested::scrambled", mutates_args=())
        def scrambled(x: Tensor) -> Tensor:
            need(x.dim() == 1)
            return x.new_zeros(pow(3, len(x), 101))

        with self.assertWarnsRegex(UserWarning, "no exact fake kernel"):
            source = fakecheck.suggest(scrambled, (r(4),))
        self.assertRegex(source, r"(?s)^# No exact fake kernel was found.*def fake\(x\)")
