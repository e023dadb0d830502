// From torch 2.16 on, LibTorch takes a fake tensor for a tensor subclass, and some composites then take a path that
// gives other metadata or values. These are the paths that they take on plain tensors.
#include <ATen/ops/_linalg_eigh.h>
#include <ATen/ops/_linalg_eigvals.h>
#include <ATen/ops/_linalg_svd.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/target.h"

namespace fakecheck::fake {
namespace {

bool needs_gradient(const Tensor& tensor) { return tensor.requires_grad() && c10::GradMode::is_enabled(); }

// For a subclass these three compute the vectors too, as a gradient would need them.

Answer svdvals(const Tensor& a, std::optional<std::string_view> driver) {
  if (needs_gradient(a)) return std::nullopt;
  return std::get<1>(at::_linalg_svd(a, /*full_matrices=*/false, /*compute_uv=*/false, driver));
}

Answer eigvalsh(const Tensor& a, std::string_view triangle) {
  if (needs_gradient(a)) return std::nullopt;
  return std::get<0>(at::_linalg_eigh(a, triangle, /*compute_v=*/false));
}

Answer eigvals(const Tensor& a) { return needs_gradient(a) ? std::nullopt : Answer(at::_linalg_eigvals(a)); }

// These two write their zeros in place, so the result has the input's dtype and strides.

Answer cummaxmin_backward(const Tensor& grad, const Tensor& input, const Tensor& indices, int64_t dim) {
  if (is_empty(input)) return input;
  return input.new_zeros_symint(input.sym_sizes()).scatter_add_(dim, indices, grad);
}

Answer masked_select_backward(const Tensor& grad, const Tensor& input, const Tensor& mask) {
  const Tensor expanded = input.expand_symint(broadcast_sizes(input.sym_sizes(), mask.sym_sizes()));
  return at::zeros_like(expanded).masked_scatter_(mask, grad);
}

/// The kernel looks for zeros in the input, unless there is nothing to multiply.
Answer cumprod_backward(const Tensor& grad, const Tensor& input, int64_t dim, const Tensor& output) {
  if (input.sym_numel() <= 1 || size_at(input, dim) == 1) return std::nullopt;
  output.mul(grad);
  throw DataDependentOutput("aten::cumprod_backward: its kernel reads the values of the input");
}

/// Without a gradient to record, the CPU pools in the composite itself.
Answer max_pool1d(const Tensor& self) {
  if (!self.is_cpu() || needs_gradient(self)) return std::nullopt;
  throw DataDependentOutput("aten::max_pool1d: its kernel reads the values of the input");
}

/// Where `addmm` can't add the bias, it is added in place. That differs only if it would promote or broadcast.
void linear(const Op& op, Stack& stack) {
  const Stack args = torch::jit::last(stack, op.schema().arguments().size()).vec();
  call_composite(op, stack);
  const Tensor& input = args[0].toTensor();
  if (!args[2].isTensor() || !args[2].toTensor().defined() || input.dim() == 2) return;
  const Tensor& bias = args[2].toTensor();
  if (bias.dtype() != input.dtype() || bias.dim() > 1) stack.back() = input.matmul(args[1].toTensor().t()).add_(bias);
}

/// The mask is added in place, so it can't widen the scores.
void attention_math(const Op& op, Stack& stack) {
  const Arguments args = torch::jit::last(stack, op.schema().arguments().size());
  const Tensor& query = args[0].toTensor();
  const Tensor& key = args[1].toTensor();
  if (args[3].isTensor() && args[3].toTensor().defined()) {
    const Tensor& mask = args[3].toTensor();
    const auto size_of = [](const Tensor& tensor, int64_t d) { return -d <= tensor.dim() ? tensor.sym_size(d) : 1; };
    require_rank(mask, 0, std::max(query.dim(), key.dim()), "attn_mask");
    for (int64_t d = -mask.dim(); d < 0; ++d) {
      const SymInt scores = d == -1                             ? size_of(key, -2)
                            : d == -2 || size_of(query, d) != 1 ? size_of(query, d)
                                                                : size_of(key, d);
      require(mask.sym_size(d).sym_eq(1) | mask.sym_size(d).sym_eq(scores),
              "the mask {} doesn't broadcast to the scores of {} and {}", mask, query, key);
    }
  }
  call_composite(op, stack);
}

/// For a subclass, a batch of one is dropped, and the product then folded into `out`.
void matmul_out(const Op& op, Stack& stack) {
  const std::span args = std::span(stack).last(op.schema().arguments().size());
  for (const size_t side : {0, 1}) {
    const Tensor factor = args[side].toTensor();
    const Tensor& other = args[1 - side].toTensor();
    if (factor.dim() == 3 && other.dim() == 3 && factor.sym_size(0) == 1 && !factor.requires_grad())
      args[side] = factor.expand_symint(with_size(factor.sym_sizes(), 0, other.sym_size(0)));
  }
  call_composite(op, stack);
}

/// For a subclass, the count is returned as a new tensor, and `out` is left unwritten.
void matrix_rank_out(const Op& op, Stack& stack) {
  Tensor out = stack.back().toTensor();
  call_composite(op, stack);
  const Tensor rank = stack.back().toTensor();
  if (!rank.is_same(out)) stack.back() = at::sum_out(out, rank.unsqueeze(-1), /*dim=*/-1);
}

}  // namespace

FAKECHECK_COMPOSITES(library) {
  // In any version, this kernel asks for plain sizes.
  with_symbols({"masked_select_backward"}, by_function<masked_select_backward>);
  if (!torch_since(16)) return;
  // Other files take these over, and come here when they leave a call to the composite.
  decompose_by({"cumprod_backward"}, by_function<cumprod_backward>);
  decompose_by({"max_pool1d"}, by_function<max_pool1d>);

  const auto take_over = [&](std::initializer_list<const char*> names, PlainPath path) {
    decompose_by(names, path);
    step_in(library, names, [](const Op& op, Stack* stack) { decompose(op, *stack); });
  };
  take_over({"linalg_svdvals"}, by_function<svdvals>);
  take_over({"linalg_eigvalsh"}, by_function<eigvalsh>);
  take_over({"linalg_eigvals"}, by_function<eigvals>);
  take_over({"cummaxmin_backward"}, by_function<cummaxmin_backward>);
  take_over({"masked_select_backward"}, by_function<masked_select_backward>);
  take_over({"linear"}, linear);
  take_over({"matmul.out"}, matmul_out);
  take_over({"_scaled_dot_product_attention_math"}, attention_math);
  take_over({"linalg_matrix_rank.out", "linalg_matrix_rank.out_tol_tensor", "linalg_matrix_rank.atol_rtol_float_out",
             "linalg_matrix_rank.atol_rtol_tensor_out"},
            matrix_rank_out);
}

}  // namespace fakecheck::fake
