// A library of custom ops with a fake rule and a sample entry. Check it with
//
//   fakecheck run --load libcustom_ops.so --op 'myops::*'
#include <torch/library.h>

#include "fake/rule.h"
#include "opinfo/opinfo.h"

namespace {

using at::Tensor;

/// Each row of `matrix`, `times` times.
Tensor repeat_rows(const Tensor& matrix, int64_t times) {
  TORCH_CHECK(matrix.dim() == 2 && times >= 0, "repeat_rows takes a matrix and a count");
  TORCH_CHECK(matrix.is_floating_point(), "repeat_rows takes floats");
  Tensor result = matrix.new_empty({matrix.size(0) * times, matrix.size(1)});
  result.view({matrix.size(0), times, matrix.size(1)}).copy_(matrix.unsqueeze(1));
  return result;
}

TORCH_LIBRARY(myops, library) {
  library.def("repeat_rows(Tensor matrix, int times) -> Tensor", torch::dispatch(c10::DispatchKey::CPU, repeat_rows));
}

}  // namespace

FAKECHECK_RULES(myops) {
  using namespace fakecheck::fake;
  rule("myops::repeat_rows", [](const Tensor& matrix, int64_t times) {
    require_rank(matrix, 2, 2, "matrix");
    require_dtype(matrix, kFloats | kFloat8s, "matrix");
    require(times >= 0, "times is {}", times);
    return dense({matrix.sym_size(0) * times, matrix.sym_size(1)}, matrix.scalar_type());
  });
}

FAKECHECK_OPINFO(myops) {
  using namespace fakecheck::gen;
  op("myops::repeat_rows",
     [](Draw& draw) { return Args{draw.tensor({.min_rank = 2, .max_rank = 2}), draw.between(0, 3)}; });
}
