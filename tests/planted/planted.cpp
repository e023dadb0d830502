// Ops whose fake rules are wrong on purpose. Each is named after the kind of mismatch that it must be reported as.
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>
#include <torch/library.h>
#include <unistd.h>

#include <csignal>

#include "fake/rule.h"
#include "fake/symbolic/shape_env.h"
#include "opinfo/opinfo.h"

namespace {

using at::Tensor;
using Unary = Tensor (*)(const Tensor&);

Tensor fresh(const Tensor& x) { return at::empty(x.sizes(), x.options()); }

Tensor with_bit(Tensor tensor, void (at::TensorBase::*set)(bool) const) {
  (tensor.*set)(true);
  return tensor;
}

Tensor rejects(const Tensor& /*x*/) { TORCH_CHECK(false, "never valid"); }

Tensor crashes_on_three_rows(const Tensor& x) {
  if (x.size(0) == 3) {
    std::signal(SIGSEGV, SIG_DFL);  // a sanitizer would turn it into an exit
    std::raise(SIGSEGV);
  }
  return fresh(x);
}

Tensor hangs(const Tensor& /*x*/) {
  for (;;) pause();
}

/// As after a kernel that corrupts the heap, a later call dies through no fault of its own.
Tensor dies_on_its_third_call(const Tensor& x) {
  static int calls = 0;
  if (++calls == 3) std::abort();
  return fresh(x);
}

struct Planted {
  const char* name;
  Unary fake;
  Unary real = fresh;
};

const Planted kUnary[] = {
    {"right", fresh},
    {"sizes", [](const Tensor& x) { return fresh(x.t().repeat({9, 1})); }},
    {"rank", [](const Tensor& x) { return fresh(x.unsqueeze(0)); }},
    {"strides", [](const Tensor& x) { return fresh(x.t()).t(); }},
    {"offset", [](const Tensor& x) { return fresh(x.expand({2, -1, -1}))[1]; }},
    {"dtype", [](const Tensor& x) { return fresh(x).to(at::kShort); }},
    {"device", [](const Tensor& x) { return fresh(x).to(at::kCUDA); }},
    {"conj", [](const Tensor& x) { return x.is_complex() ? with_bit(fresh(x), &Tensor::_set_conj) : fresh(x); }},
    {"neg", [](const Tensor& x) { return with_bit(fresh(x), &Tensor::_set_neg); }},
    {"presence", [](const Tensor& /*x*/) { return Tensor(); }},
    {"missing_error", fresh, rejects},
    {"spurious_error", rejects},
    {"unsupported_dtype", fresh,
     [](const Tensor& x) -> Tensor { TORCH_CHECK(false, "\"planted\" not implemented for '", x.scalar_type(), "'"); }},
    {"refused", [](const Tensor& /*x*/) -> Tensor { fakecheck::fake::refuse_dynamic_shape(); }},
    {"crash", crashes_on_three_rows},
    {"real_crash", fresh, crashes_on_three_rows},
    {"hang", hangs},
    {"innocent", fresh, dies_on_its_third_call},
};

template <typename Function>
void plant(torch::Library& library, const std::string& name, const std::string& signature, Function* real,
           Function* fake, const std::string& prefix = "planted::") {
  library.def((name + signature).c_str(), torch::dispatch(c10::DispatchKey::CPU, real));
  fakecheck::fake::rule(prefix + name, fake);
  fakecheck::gen::op(prefix + name, [](fakecheck::gen::Draw& draw) {
    return fakecheck::gen::Args{draw.tensor({.min_rank = 2, .max_rank = 2, .min_size = 2}).contiguous().trusted()};
  });
}

/// Right in forward; its backward calls an op that is wrong.
struct WrongInBackward : torch::autograd::Function<WrongInBackward> {
  static Tensor forward(torch::autograd::AutogradContext* /*context*/, const Tensor& x) { return fresh(x); }
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* /*context*/,
                                                 const torch::autograd::variable_list& grads) {
    return {c10::Dispatcher::singleton()
                .findSchemaOrThrow("planted::strides", "")
                .typed<Tensor(const Tensor&)>()
                .call(grads[0].mul(2))
                .neg()};
  }
};

TORCH_LIBRARY(planted, library) {
  for (const Planted& op : kUnary) plant(library, op.name, "(Tensor x) -> Tensor", op.real, op.fake);
  plant(
      library, "alias", "(Tensor(a) x) -> Tensor(a)", +[](const Tensor& x) { return x.alias(); },
      +[](const Tensor& x) { return fresh(x); });
  plant(
      library, "identity", "(Tensor(a) x) -> Tensor(a)", +[](const Tensor& x) { return x; },
      +[](const Tensor& x) { return x.alias(); });
  plant(
      library, "input_metadata", "(Tensor(a!) x) -> ()", +[](const Tensor& x) { x.unsqueeze_(0); },
      +[](const Tensor& /*x*/) {});
  plant(
      library, "value", "(Tensor x) -> int", +[](const Tensor& x) { return x.dim(); },
      +[](const Tensor& x) { return x.dim() + 1; });
  plant(
      library, "output_count", "(Tensor x) -> Tensor[]", +[](const Tensor& x) { return std::vector{fresh(x)}; },
      +[](const Tensor& x) { return std::vector{fresh(x), fresh(x)}; });
  library.def("backward(Tensor x) -> Tensor", [](const Tensor& x) { return WrongInBackward::apply(x); });
}

Tensor flat(const Tensor& x) { return at::empty_symint({x.sym_numel()}, x.options()); }
Tensor at_most_four_rows(const Tensor& x) { return at::empty_symint({x.sym_size(0).min(4)}, x.options()); }
Tensor nonzeros(const Tensor& x) { return x.masked_select(x.ne(0)); }

int64_t hint(const c10::SymInt& size) { return fakecheck::fake::hint_of(size).value_or(0); }

c10::SymInt unbacked(int64_t lowest) { return fakecheck::fake::data_dependent_size(lowest); }

// These are right until sizes are symbols.
const Planted kSized[] = {
    {"right", flat, flat},
    {"baked_size", [](const Tensor& x) { return at::empty({hint(x.sym_numel())}, x.options()); }, flat},
    {"missing_guard",
     [](const Tensor& x) { return at::empty_symint({hint(x.sym_size(0)) > 4 ? 4 : x.sym_size(0)}, x.options()); },
     at_most_four_rows},
    {"needless_symbol", [](const Tensor& x) { return at::empty_symint({unbacked(0), unbacked(0)}, x.options()); },
     [](const Tensor& x) { return nonzeros(x).unsqueeze(1); }},
    {"narrow_range", [](const Tensor& x) { return at::empty_symint({unbacked(1000)}, x.options()); }, nonzeros},
};

TORCH_LIBRARY(sized, library) {
  for (const Planted& op : kSized) plant(library, op.name, "(Tensor x) -> Tensor", op.real, op.fake, "sized::");
}

// Its metadata is right, but no run of a graph gives the values that the eager call gave.
TORCH_LIBRARY(untraced, library) {
  const Unary counts = [](const Tensor& x) {
    static int calls = 0;
    return fresh(x).fill_(++calls);
  };
  plant(library, "counter", "(Tensor x) -> Tensor", counts, fresh, "untraced::");
}

}  // namespace
