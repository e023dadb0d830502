// Composites around convolutions, taken apart on SymInts as the ops of symbolic_sizes.cpp are.
#include <ATen/TensorOperators.h>
#include <ATen/TensorUtils.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/convolution.h>

#include <numeric>

#include "fake/composites/with_symbols.h"
#include "fake/rules/support/layers.h"

namespace fakecheck::fake {
namespace {

/// Whether the steps and the batch of a (time, batch, channels) tensor can be viewed as one dimension.
bool has_rows(const Tensor& sequence) {
  if (sequence.is_contiguous_or_false()) return true;
  const Sizes rows{product(leading(sequence, 1)), sequence.sym_size(2)};
  return at::detail::computeStride(sequence.sym_sizes(), sequence.sym_strides(), c10::SymDimVector(rows)).has_value();
}

/// The sizes of the result of conv_tbc, if the call is plainly valid.
std::optional<Sizes> tbc_sizes(const Tensor& self, const Tensor& weight, const Tensor& bias, int64_t pad) {
  if (self.dim() != 3 || weight.dim() != 3 || pad < 0 || pad > INT32_MAX || !multiplies({self, weight}) ||
      bias.device() != self.device() || !expects(self.sym_size(2).sym_eq(weight.sym_size(1))) ||
      !has_sizes(bias, weight.sym_size(2)))
    return std::nullopt;
  const SymInt steps = self.sym_size(0) - weight.sym_size(0) + 1 + 2 * pad;
  // Without padding, a single step of the result takes single steps of the input.
  if (!expects(steps.sym_ge(0)) || !(has_rows(self) || (pad == 0 && steps == 1))) return std::nullopt;
  return Sizes{steps, self.sym_size(1), weight.sym_size(2)};
}

// Mirrors conv_tbc (ConvolutionTBC.cpp), which adds a product for each element of the kernel.
Answer conv_tbc(const Tensor& self, const Tensor& weight, const Tensor& bias, int64_t pad) {
  if (self.dim() == 3 && weight.dim() == 3 && !multiplies({self}) && !is_empty(self) && !is_empty(weight))
    self.select(0, 0).mm(weight.select(0, 0));  // rejects the dtype
  const auto sizes = tbc_sizes(self, weight, bias, pad);
  return sizes ? Answer(self.new_empty_symint(*sizes).copy_(bias)) : std::nullopt;
}

// Mirrors conv_tbc_backward (ConvolutionTBC.cpp).
Answers<3> conv_tbc_backward(const Tensor& grad, const Tensor& input, const Tensor& weight, const Tensor& bias,
                             int64_t pad) {
  const auto sizes = tbc_sizes(input, weight, bias, pad);
  if (!sizes || !multiplies({grad, input}) || grad.dim() != 3 || !expects(grad.sym_size(0).sym_ge(sizes->front())) ||
      !has_sizes(grad, with_size(*sizes, 0, grad.sym_size(0))) || !has_rows(grad))
    return std::nullopt;
  const auto gradient_of = [](const Tensor& tensor, const Tensor& source) {
    return tensor.new_empty_symint(tensor.sym_sizes()).copy_(source);
  };
  const Tensor sum = grad.sum();
  return std::tuple{gradient_of(input, sum * weight.sum()), gradient_of(weight, sum * input.sum()),
                    gradient_of(bias, sum)};
}

/// With "same" padding, LibTorch's kernel works the input's sizes out again, in terms that depend on whether the
/// weight's are odd. Where those are symbols, this gives the result the input's own.
void same_padding(const Op& op, Arguments args, Results& results) {
  constexpr size_t kPadding = 4;
  const Tensor& input = args[0].toTensor();
  const Tensor& weight = args[1].toTensor();
  if (args[kPadding].toStringView() != "same" || weight.dim() < 3 ||
      c10::asIntArrayRefSlowOpt(weight.sym_sizes().slice(2)))
    return;
  Stack stack = args.vec();
  decompose(op, stack);
  const Tensor result = stack.front().toTensor();
  const int64_t spatial = weight.dim() - 2;
  const Sizes sizes = concat(leading(result, spatial), trailing(input, spatial));
  Ints order(result.dim());
  std::iota(order.rbegin(), order.rend(), 0);
  const auto has_order = [&] {
    return std::ranges::equal(
        result.sym_strides(), strides_in_order(result.sym_sizes(), order),
        [](const SymInt& a, const SymInt& b) { return a.sym_eq(b).statically_known_true(__FILE__, __LINE__); });
  };
  // If it is not row-major, it may have the channels innermost.
  if (!has_order()) std::rotate(order.begin(), order.begin() + spatial, order.begin() + spatial + 1);
  results.emplace_back(has_order() ? result.as_strided_symint(sizes, strides_in_order(sizes, order)) : result);
}

struct Settings {
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  bool transposed;
  Sizes output_padding;
  SymInt groups;

  Tensor convolve(const Tensor& input, const Tensor& weight) const {
    return at::convolution_symint(input, weight, std::nullopt, stride, padding, dilation, transposed, output_padding,
                                  groups);
  }
};

Tensor contiguous_on_cuda(const Tensor& tensor) { return tensor.is_cuda() ? tensor.contiguous() : tensor; }

/// `tensor` without what lies beyond the spatial sizes of `model`.
Tensor cut_to(Tensor tensor, const Tensor& model) {
  for (int64_t d = 2; d < tensor.dim(); ++d)
    tensor = tensor.narrow_symint(d, 0, tensor.sym_size(d).min(model.sym_size(d)));
  return tensor;
}

/// Convolves the two over the batch, a group at a time.
Tensor weight_gradient(const Settings& settings, const Tensor& of_input, const Tensor& grad) {
  const Settings swapped{settings.dilation,    settings.padding,        settings.stride,
                         /*transposed=*/false, settings.output_padding, 1};
  Tensors parts;
  for (int64_t group = 0; group < settings.groups; ++group) {
    const auto part_of = [&](const Tensor& tensor) {
      const SymInt channels = tensor.sym_size(1) / settings.groups;
      return tensor.transpose(0, 1).narrow_symint(0, channels * group, channels);
    };
    const Tensor inputs = part_of(of_input);
    const Tensor grads = contiguous_on_cuda(part_of(grad));
    parts.push_back(settings.transposed ? swapped.convolve(grads, inputs) : swapped.convolve(inputs, grads));
  }
  return (parts.size() == 1 ? parts.front() : at::cat(parts, 1)).transpose(0, 1);
}

Tensor input_gradient(Settings settings, const Tensor& of_weight, const Tensor& grad, const Tensor& weight,
                      const Tensor& input) {
  settings.transposed = !settings.transposed;
  for (int64_t d = 0; settings.transposed && d < weight.dim() - 2; ++d) {
    const SymInt reached = (weight.sym_size(d + 2) - 1) * settings.dilation[d] - 2 * settings.padding[d] +
                           settings.stride[d] * (grad.sym_size(d + 2) - 1) + 1;
    const SymInt rest = input.sym_size(d + 2) - reached;
    if (settings.output_padding[d] == 0 || rest != 0) settings.output_padding[d] = rest;
  }
  const Tensor result = settings.convolve(contiguous_on_cuda(grad), of_weight);
  return settings.transposed ? result : cut_to(result, input);
}

// Mirrors _convolution_double_backward (Convolution.cpp). The first three are gradients of gradients.
Answers<3> double_backward(const Tensor& of_input, const Tensor& of_weight, const Tensor& of_bias, const Tensor& grad,
                           const Tensor& weight, const Tensor& input, const Sizes& stride, const Sizes& padding,
                           const Sizes& dilation, bool transposed, const Sizes& output_padding, const SymInt& groups) {
  if (weight.dim() < 3 || input.dim() != weight.dim() || grad.dim() != weight.dim() || groups <= 0 ||
      (of_bias.defined() && of_bias.dim() == 0))
    return std::nullopt;
  // For volumes, the kernel works the groups out from the channels.
  if (!transposed && (input.dim() > 4 || !hint_of(input.sym_size(1))) &&
      !expects(input.sym_size(1).sym_eq(weight.sym_size(1) * groups)))
    return std::nullopt;
  const size_t spatial = weight.dim() - 2;
  const Settings settings{per_dimension(stride, spatial, "stride"),
                          per_dimension(padding, spatial, "padding"),
                          per_dimension(dilation, spatial, "dilation"),
                          transposed,
                          per_dimension(output_padding, spatial, "output_padding"),
                          groups};
  Tensor of_output;
  const auto add = [&](const Tensor& term) { of_output = of_output.defined() ? of_output + term : term; };
  Tensor grad_input;
  Tensor grad_weight;
  if (of_input.defined() && input.sym_numel() != 0) {
    add(settings.convolve(of_input, contiguous_on_cuda(weight)));
    grad_weight = cut_to(weight_gradient(settings, of_input, grad), weight);
  }
  if (of_weight.defined() && input.sym_numel() != 0) {
    const Tensor kernel = contiguous_on_cuda(of_weight);
    add(settings.convolve(input, kernel));
    grad_input = input_gradient(settings, kernel, grad, weight, input);
  }
  if (of_bias.defined()) {
    const Sizes channels = with_size(Sizes(grad.dim(), 1), 1, of_bias.sym_size(0));
    add(of_bias.contiguous().view_symint(channels).expand_symint(grad.sym_sizes()));
  }
  return std::tuple{of_output, grad_input, grad_weight};
}

}  // namespace

FAKECHECK_RULES(symbolic_convolutions) {
  metadata_with_symbols({"conv_tbc"}, by_function<conv_tbc>);
  metadata_with_symbols({"conv_tbc_backward"}, by_function<conv_tbc_backward>);
  with_symbols({"_convolution_mode"}, same_padding);
  with_symbols({"_convolution_double_backward"}, by_function<double_backward>);
}

}  // namespace fakecheck::fake
