// CUDA's three kernels of fused attention, and the choice between them. Not checked on a GPU.
#include <ATen/Context.h>
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>

#include "fake/rules/layers.h"
#include "fake/rules/overloads.h"

namespace fakecheck::fake {
namespace {

constexpr Dtypes kHalves = kF16 | kBF16;
constexpr int64_t kWidestFlashHead = 256;

/// The arguments of a call that decide which kernels can run it. The sizes are (batch, heads, length, width).
struct Attention {
  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  const Tensor& mask;
  bool is_causal;
  bool shares_heads;
};

bool suits_a_fused_kernel(const Attention& call, Dtypes dtypes, bool may_share_heads) {
  const auto suits = [&](const Tensor& each) {
    return each.dim() == 4 && each.scalar_type() == call.query.scalar_type() &&
           each.sym_size(0) == call.query.sym_size(0) && each.sym_size(2) != 0 && each.sym_stride(3) == 1;
  };
  if (!dtypes.has(call.query.scalar_type()) || !suits(call.query) || !suits(call.key) || !suits(call.value))
    return false;
  const SymInt heads = call.key.sym_size(1);
  if (call.value.sym_size(1) != heads || call.key.sym_size(3) != call.query.sym_size(3)) return false;
  return call.query.sym_size(1) == heads ||
         (may_share_heads && call.shares_heads && heads > 0 && call.query.sym_size(1) % heads == 0);
}

bool suits_flash(const Attention& call) {
  return !call.mask.defined() && suits_a_fused_kernel(call, kHalves, /*may_share_heads=*/true) &&
         call.value.sym_size(3) == call.query.sym_size(3) && call.query.sym_size(3) <= kWidestFlashHead &&
         (!call.is_causal || call.query.sym_size(2) == call.key.sym_size(2));
}

bool suits_efficient(const Attention& call) {
  constexpr int64_t kAlignedBytes = 16;
  const auto is_aligned = [](const Tensor& each) {
    return each.sym_size(3) > 0 && each.sym_size(3) * each.element_size() % kAlignedBytes == 0;
  };
  return suits_a_fused_kernel(call, kHalves | at::kFloat, /*may_share_heads=*/false) && is_aligned(call.query) &&
         is_aligned(call.value) && (!call.mask.defined() || call.mask.sym_stride(-1) == 1);
}

/// The real choice also rests on the GPU. This is that of compute capability 8.0, where cuDNN has to be asked for.
int64_t choose_kernel(const Tensor& query, const Tensor& key, const Tensor& value, const std::optional<Tensor>& mask,
                      double /*dropout*/, bool is_causal, std::optional<double> /*scale*/, bool enable_gqa) {
  using enum at::SDPBackend;
  const Tensor given_mask = mask.value_or(Tensor());
  const Attention call{query, key, value, given_mask, is_causal, enable_gqa};
  at::Context& context = at::globalContext();
  for (const at::SDPBackend kernel : context.sDPPriorityOrder()) {
    if ((kernel == flash_attention && context.userEnabledFlashSDP() && suits_flash(call)) ||
        (kernel == efficient_attention && context.userEnabledMemEfficientSDP() && suits_efficient(call)) ||
        (kernel == cudnn_attention && context.userEnabledCuDNNSDP() &&
         suits_a_fused_kernel(call, kHalves, /*may_share_heads=*/true)) ||
        (kernel == math && context.userEnabledMathSDP())) {
      return static_cast<int64_t>(kernel);
    }
  }
  fail("no kernel of attention that is enabled takes {}, {} and {}", query, key, value);
}

/// `scaled_dot_product_attention` asks for the choice without the dispatcher. A real CUDA library keeps its own.
void offer_choice() {
  if (!overload_named("aten::_fused_sdp_choice").hasKernelForDispatchKey(c10::DispatchKey::CUDA))
    at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(choose_kernel);
}

void require_attention(const Tensor& query, const Tensor& key, const Tensor& value, Dtypes dtypes) {
  require_dtype(query, dtypes, "query");
  for (const Tensor& each : {query, key, value}) {
    require_rank(each, 4, 4, "each of query, key and value");
    require_same_dtype(each, query);
    require(each.sym_size(0).sym_eq(query.sym_size(0)), "{} and {} differ in batch size", each, query);
  }
  require(key.sym_size(3).sym_eq(query.sym_size(3)), "{} and {} differ in head size", key, query);
  require(key.sym_size(2).sym_eq(value.sym_size(2)), "{} and {} differ in length", key, value);
}

Sizes attended_sizes(const Tensor& query, const Tensor& value) {
  return with_size(query.sym_sizes(), 3, value.sym_size(3));
}

auto flash(const Tensor& query, const Tensor& key, const Tensor& value, double /*dropout*/, bool /*is_causal*/,
           bool return_debug_mask) {
  require_attention(query, key, value, kHalves);
  require_sizes(value, key.sym_sizes(), "value");
  require(query.sym_size(3).sym_le(kWidestFlashHead), "a head can be at most {} wide, but query is {}",
          kWidestFlashHead, query);
  if (return_debug_mask) refuse_unsupported("the sizes of the debug mask rest on the GPU");
  return std::tuple{like(query),
                    dense(leading(query, 1), at::kFloat),
                    Tensor(),
                    Tensor(),
                    query.sym_size(2),
                    key.sym_size(2),
                    dense({2}, at::kUInt64),
                    dense({}, at::kUInt64),
                    dense({0}, query.scalar_type())};
}

/// The backward of the flash kernel, and of cuDNN's.
auto gradients_like_inputs(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value) {
  require_attention(query, key, value, kHalves);
  require_sizes(grad, attended_sizes(query, value), "grad_out");
  return std::tuple{like(query), like(key), like(value)};
}

/// The state of its random numbers stays on the CPU.
auto efficient(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& /*bias*/,
               bool wants_logsumexp) {
  constexpr int64_t kRowsInBlock = 32;
  require_attention(query, key, value, kHalves | at::kFloat);
  const SymInt rows = wants_logsumexp ? rounded_up(query.sym_size(2), kRowsInBlock) : 0;
  const auto counter = [&] { return query.new_empty({}, at::TensorOptions(at::kLong).device(at::kCPU)); };
  return std::tuple{heads_inside(attended_sizes(query, value), query.scalar_type()),
                    dense(concat(leading(query, 2), rows), at::kFloat), counter(), counter()};
}

/// The rows of the bias's gradient are padded.
auto efficient_backward(const Tensor& grad, const Tensor& query, const Tensor& key, const Tensor& value,
                        const Tensor& bias, const Tensor& /*output*/, const Tensor& /*logsumexp*/,
                        const Tensor& /*seed*/, const Tensor& /*offset*/, double /*dropout*/,
                        const OutputMask& wanted) {
  constexpr int64_t kAlignment = 16;
  require_attention(query, key, value, kHalves | at::kFloat);
  require_sizes(grad, attended_sizes(query, value), "grad_out");
  Tensor of_bias;
  if (bias.defined() && wanted[3]) {
    const Tensor padded =
        dense(concat(leading(bias, 1), rounded_up(bias.sym_size(-1), kAlignment)), bias.scalar_type());
    of_bias = view_of(padded, bias.sym_sizes(), padded.sym_strides(), 0);
  }
  const auto of = [](const Tensor& input) { return heads_inside(input.sym_sizes(), input.scalar_type()); };
  return std::tuple{of(query), of(key), of(value), of_bias};
}

/// Its output has the order in memory of `query`.
auto cudnn(const Tensor& query, const Tensor& key, const Tensor& value) {
  require_attention(query, key, value, kHalves);
  const Sizes sizes = attended_sizes(query, value);
  const Ints order = iteration_order(query.sym_sizes(), strides_of(query));
  return std::tuple{same_sizes(sizes, query.sym_sizes())
                        ? like(query)
                        : strided(sizes, strides_in_order(sizes, order), query.scalar_type()),
                    dense(with_size(sizes, 3, 1), at::kFloat),
                    Tensor(),
                    Tensor(),
                    query.sym_size(2),
                    key.sym_size(2),
                    dense({}, at::kLong),
                    dense({}, at::kLong),
                    Tensor()};
}

FAKECHECK_RULES(attention_cuda) {
  offer_choice();
  rule("_fused_sdp_choice", choose_kernel).on(at::kCUDA);
  rule("_scaled_dot_product_flash_attention", flash).on(at::kCUDA);
  rule("_scaled_dot_product_efficient_attention", efficient).on(at::kCUDA);
  rule("_scaled_dot_product_cudnn_attention", cudnn).on(at::kCUDA);
  rule("_scaled_dot_product_flash_attention_backward _scaled_dot_product_cudnn_attention_backward",
       gradients_like_inputs)
      .on(at::kCUDA);
  rule("_scaled_dot_product_efficient_attention_backward", efficient_backward).on(at::kCUDA);
}

}  // namespace
}  // namespace fakecheck::fake
