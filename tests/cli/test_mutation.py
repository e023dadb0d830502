"""The places that scripts/mutate finds in a file of rules."""

import sys
import unittest

from support import ROOT

sys.path.append(str(ROOT / "scripts" / "mutation"))
from sites import PREAMBLE, sites_in, with_switches  # noqa: E402


def switched(source):
    return with_switches(source, dict(enumerate(sites_in(source)))).removeprefix(PREAMBLE)


class Sites(unittest.TestCase):
    def test_a_check_can_be_dropped_and_its_bound_moved(self):
        self.assertEqual(
            switched('{ require(k.sym_le(n), "k < {}); ", n); }'),
            '{ mutant::check(0, [&] { require(k.sym_le(mutant::pick(1, 0, -1) + (n)), "k < {}); ", n); }); }',
        )

    def test_a_result_can_get_another_dtype_or_layout(self):
        self.assertEqual(
            switched("  return like(self, at::kLong);"),
            "  return mutant::layout(1, like(self, mutant::pick(0, at::kLong, at::kInt)));",
        )

    def test_a_comparison_keeps_its_operands(self):
        self.assertEqual(
            switched("  return a + b >= c;"),
            "  return a + b << mutant::Bound<std::greater_equal<>, std::greater<>>{0} < c;",
        )

    def test_what_cannot_be_switched_at_run_time_has_none(self):
        for source in (
            "  constexpr Dtypes kIndices = at::kLong;",
            "  case at::kFloat:",
            "  for (int d = 0; d < rank - 1; ++d) step();",
            "  // a < b",
            "Tensor like(const Tensor& self);",
            "  std::optional<std::vector<int>> sizes;",
        ):
            self.assertEqual(sites_in(source), [], source)
