// Composite ops whose kernels read the value of a Scalar or SymInt argument, and so would specialise or reject a
// symbol. Calls with one are taken apart here into the same ops.
#include <ATen/Context.h>
#include <ATen/ops/elu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/leaky_relu_backward.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/randperm.h>

#include <cfloat>
#include <numeric>

#include "fake/composites/with_symbols.h"
#include "fake/rules/random.h"
#include "fake/rules/support/numbers.h"
#include "fake/rules/support/overloads.h"

namespace fakecheck::fake {
namespace {

using c10::IValue;

/// For overloads that have the same arguments in different places.
class Named {
 public:
  Named(const Op& op, Arguments args) : schema_(op.schema()), args_(args) {}

  /// Nothing if the argument is None, or if the overload lacks it.
  template <typename T>
  std::optional<T> get(const char* name) const {
    const auto index = schema_.argumentIndexWithName(name);
    return index ? detail::unbox(args_[*index], detail::As<std::optional<T>>{}) : std::nullopt;
  }

  std::optional<at::Generator> generator() const {
    return get<IValue>("generator").value_or(IValue()).toOptional<at::Generator>();
  }

  /// The `out=` tensor with these sizes, or else a new one with the call's options.
  Tensor uninitialized(SizesRef sizes, std::optional<ScalarType> usual_dtype = std::nullopt) const {
    if (const auto out = get<Tensor>("out")) return out->resize__symint(sizes);
    const auto dtype = get<ScalarType>("dtype");
    return at::empty_symint(sizes, dtype ? dtype : usual_dtype, get<at::Layout>("layout"), get<c10::Device>("device"),
                            get<bool>("pin_memory"), /*memory_format=*/std::nullopt);
  }
  Tensor uninitialized() const { return uninitialized(get<Sizes>("size").value_or(Sizes())); }

 private:
  const c10::FunctionSchema& schema_;
  Arguments args_;
};

template <Tensor (*kFunction)(const Named&)>
void by_name(const Op& op, Arguments args, Results& results) {
  results.emplace_back(kFunction({op, args}));
}

// These mirror the factories of TensorFactories.cpp.

Tensor empty(const Named& args) {
  require(!args.get<MemoryFormat>("memory_format"), "memory_format and out can't both be given");
  return args.uninitialized();
}

Tensor zeros(const Named& args) { return args.uninitialized().zero_(); }
Tensor full(const Named& args) { return args.uninitialized().fill_(args.get<Scalar>("fill_value").value_or(1)); }
Tensor rand(const Named& args) { return args.uninitialized().uniform_(0, 1, args.generator()); }

Tensor normal(const Named& args) {
  return args.uninitialized().normal_(args.get<double>("mean").value_or(0), args.get<double>("std").value_or(1),
                                      args.generator());
}

Tensor eye(const Named& args) {
  Tensor result = args.uninitialized({0});
  const SymInt rows = args.get<SymInt>("n").value_or(0);
  return at::eye_symint_out(result, rows, args.get<SymInt>("m").value_or(rows));
}

Tensor randperm(const Named& args) {
  const SymInt n = args.get<SymInt>("n").value_or(0);
  Tensor result = args.get<Tensor>("out").value_or(Tensor());
  if (!result.defined()) result = args.uninitialized({n}, at::kLong);
  return at::randperm_symint_out(result, n, args.generator());
}

/// `random_` takes no symbols, so it gets stand-ins for the bounds.
Tensor filled_with_integers(const Tensor& result, const Named& args) {
  const SymInt low = args.get<SymInt>("low").value_or(0);
  const SymInt high = args.get<SymInt>("high").value_or(0);
  if (!low.is_symbolic() && !high.is_symbolic()) return result.random_(low.expect_int(), high.expect_int());
  require_random_bounds(low, high, result.scalar_type());
  return result.random_(/*from=*/0, /*to=*/1);
}

Tensor randint(const Named& args) { return filled_with_integers(args.uninitialized(), args); }

Tensor randint_like(const Named& args) {
  const Tensor result = at::empty_like(args.get<Tensor>("self").value_or(Tensor()), args.get<ScalarType>("dtype"),
                                       args.get<at::Layout>("layout"), args.get<c10::Device>("device"),
                                       args.get<bool>("pin_memory"), args.get<MemoryFormat>("memory_format"));
  return filled_with_integers(result, args);
}

// Mirrors slice_backward (TensorShape.cpp).
Tensor slice_backward(const Tensor& grad, const Sizes& sizes, int64_t dim, const SymInt& start, const SymInt& end,
                      const SymInt& step) {
  Tensor result = grad.new_zeros_symint(sizes);
  result.slice_symint(dim, start, end, step).copy_(grad);
  return result;
}

// Mirrors celu and celu_ (Activation.cpp).
template <bool kInPlace>
Tensor celu(Tensor self, const Scalar& alpha) {
  require(~equal_to(alpha, 0), "alpha can't be 0");
  return kInPlace ? at::elu_(self, alpha) : at::elu(self, alpha);
}

// Mirrors rrelu_with_noise_backward (Activation.cpp).
Tensor rrelu_backward(const Tensor& grad, const Tensor& self, const Tensor& noise, const Scalar& lower,
                      const Scalar& upper, bool training, bool is_result) {
  if (training) return noise.mul(grad);
  return at::leaky_relu_backward(grad, self, (as_real(lower) + as_real(upper)) / 2.0, is_result);
}

// Mirrors foreach_tensor_norm_slow (ForeachOpsKernels.cpp).
Tensors foreach_norm(Tensors tensors, const Scalar& order, std::optional<ScalarType> dtype) {
  require(!tensors.empty(), "expected at least one tensor");
  for (Tensor& each : tensors) each = at::linalg_vector_norm(each, order, std::nullopt, /*keepdim=*/false, dtype);
  return tensors;
}

// Mirrors float_power, float_power_out and float_power_ (Pow.cpp).
void float_power(const Op& op, Arguments args, Results& results) {
  const bool has_scalar_base = !args[0].isTensor();
  const Scalar number = args[has_scalar_base ? 0 : 1].toScalar();
  if (!number.isSymbolic()) return;
  const Tensor& given = args[has_scalar_base ? 1 : 0].toTensor();
  const ScalarType dtype = given.is_complex() ? at::kComplexDouble : at::kDouble;
  const bool in_place = op.schema().name().ends_with('_');
  Tensor written = in_place ? given : args.size() > 2 ? args[2].toTensor() : Tensor();
  if (written.defined()) require_dtype(written, dtype, "the result of float_power");
  const Tensor tensor = given.to(dtype);
  if (in_place) {
    results.emplace_back(tensor.pow_(number));
  } else if (written.defined()) {
    results.emplace_back(has_scalar_base ? at::pow_out(written, number, tensor) : at::pow_out(written, tensor, number));
  } else {
    results.emplace_back(has_scalar_base ? at::pow(number, tensor) : tensor.pow(number));
  }
}

// Mirrors rms_norm_symint (layer_norm.cpp), which hands CUDA's fused kernel the bits of each SymInt as a number.
Answer rms_norm(const Tensor& input, const Sizes& normalized, const Tensor& weight, std::optional<double> eps) {
  const bool fuses = input.is_cuda() && !input.is_complex() && (!weight.defined() || weight.dtype() == input.dtype()) &&
                     input.suggest_memory_format() == MemoryFormat::Contiguous;
  if (!fuses || std::ranges::none_of(normalized, &SymInt::is_heap_allocated)) return std::nullopt;
  const int64_t first = input.dim() - std::ssize(normalized);
  require_rank(input, std::ssize(normalized), INT64_MAX, "the input");
  require_sizes(input, concat(input.sym_sizes().slice(0, first), normalized), "the input");
  if (weight.defined()) require_sizes(weight, normalized, "the weight");
  if (is_empty(input) && !kFloats.has(input.scalar_type())) return input.clone(MemoryFormat::Contiguous);
  require_dtype(input, kFloats, "the input");
  const bool is_double = input.scalar_type() == at::kDouble;
  const Tensor wide = input.contiguous().to(is_double ? at::kDouble : at::kFloat);
  Ints dims(normalized.size());
  std::iota(dims.begin(), dims.end(), first);
  const Tensor squares = wide.square().mean(dims, /*keepdim=*/true);
  const Tensor scaled = wide.mul(squares.add(eps.value_or(is_double ? DBL_EPSILON : FLT_EPSILON)).rsqrt());
  return (weight.defined() ? scaled.mul(weight) : scaled).to(input.scalar_type());
}

// Mirrors trapezoid and cumulative_trapezoid with a constant spacing (Integration.cpp), which are linear in that.
void trapezoid(const Op& op, Arguments args, Results& results) {
  const Scalar spacing = args[1].toScalar();
  if (!spacing.isSymInt() && !spacing.isSymFloat()) return;
  Stack unit{args[0], 1, args[2]};
  op.callBoxed(unit);
  const Tensor& areas = unit.front().toTensor();
  // The integral over nothing keeps an integer dtype.
  const bool is_integral = c10::isIntegralType(areas.scalar_type(), /*includeBool=*/true);
  results.emplace_back(is_integral ? areas : areas.mul_(spacing));
}

void called(std::string_view name, Stack args, Results& results) {
  overload_named(name).callBoxed(args);
  results.append(args.begin(), args.end());
}

// Mirrors thnn_conv2d, slow_conv3d and their `out=` overloads, which only pass their arguments on.
void slow_convolution(const Op& op, Arguments args, Results& results) {
  const std::string kernel =
      op.schema().name() == "aten::thnn_conv2d" ? "aten::_slow_conv2d_forward" : "aten::slow_conv3d_forward";
  called(op.schema().overload_name().empty() ? kernel : kernel + ".output", args.vec(), results);
}

// Mirrors the overload of _convolution without allow_tf32 (Convolution.cpp).
void deprecated_convolution(const Op& /*op*/, Arguments args, Results& results) {
  Stack all = args.vec();
  all.emplace_back(at::globalContext().allowTF32CuDNN(at::Float32Op::CONV));
  called("aten::_convolution", std::move(all), results);
}

}  // namespace

FAKECHECK_RULES(symbolic_arguments) {
  with_symbols({"empty.out"}, by_name<empty>);
  with_symbols({"zeros.out"}, by_name<zeros>);
  with_symbols({"ones.out", "full.out"}, by_name<full>);
  with_symbols({"rand.out", "rand.generator_out"}, by_name<rand>);
  with_symbols({"normal.float_float", "normal.float_float_out", "randn.out", "randn.generator_out"}, by_name<normal>);
  with_symbols({"eye", "eye.m"}, by_name<eye>);
  with_symbols({"randperm", "randperm.generator", "randperm.out"}, by_name<randperm>);
  metadata_with_symbols({"randint", "randint.generator", "randint.low", "randint.low_generator", "randint.out",
                         "randint.generator_out", "randint.low_out", "randint.low_generator_out"},
                        by_name<randint>);
  metadata_with_symbols(
      {"randint_like", "randint_like.generator", "randint_like.low_dtype", "randint_like.low_generator_dtype"},
      by_name<randint_like>);
  with_symbols({"slice_backward"}, by_function<slice_backward>);
  metadata_with_symbols({"celu"}, by_function<celu</*kInPlace=*/false>>);
  metadata_with_symbols({"celu_"}, by_function<celu</*kInPlace=*/true>>);
  with_symbols({"rrelu_with_noise_backward"}, by_function<rrelu_backward>);
  with_symbols({"_foreach_norm.Scalar"}, by_function<foreach_norm>);
  with_symbols({"float_power.Tensor_Scalar", "float_power.Tensor_Scalar_out", "float_power.Scalar",
                "float_power.Scalar_out", "float_power_.Scalar"},
               float_power);
  with_symbols({"thnn_conv2d", "thnn_conv2d.out", "slow_conv3d", "slow_conv3d.out"}, slow_convolution);
  with_symbols({"trapezoid.dx", "cumulative_trapezoid.dx"}, trapezoid);
  with_symbols({"rms_norm"}, by_function<rms_norm>);
  with_symbols({"_convolution.deprecated"}, deprecated_convolution);
}

}  // namespace fakecheck::fake
