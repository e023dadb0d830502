// Questions about tensors, assertions, and the ops that LibTorch tests itself with.
#include "opinfo/opinfo.h"

namespace fakecheck::gen {
namespace {

Args assert_metadata_args(Draw& draw) {
  const Tensor self = draw.tensor();
  return {self, draw.maybe(self.sizes), draw.one_in(3) ? Arg(row_major_strides(self.sizes)) : Arg(),
          draw.maybe(draw.wrong() ? draw.some_dtype() : draw.dtype())};
}

Args constrain_args(Draw& draw) {
  Args args{draw.between(draw.wrong() ? -1 : 1, 5), draw.maybe(draw.wrong() ? 3 : 0), draw.maybe(draw.wrong() ? 2 : 9)};
  if (draw.has("dep_token")) args.emplace_back(draw.sized({}));
  return args;
}

Args add_list_args(Draw& draw) {
  const bool floats = draw.name_has("float");
  const Tensor values = draw.sized({draw.size(0, 2)}).as(floats ? Dtype::f32 : Dtype::i32);
  return {values, draw.maybe(Arg::list(Args(2, floats ? Arg(0.5) : Arg(1))))};
}

}  // namespace

FAKECHECK_OPINFO(misc) {
  op("equal is_same_size is_set_to _has_same_storage_numel result_type.Tensor", [](Draw& draw) {
    const Tensor self = draw.tensor();
    Tensor other = (draw.one_in(3) ? draw.tensor() : self).as(draw.some_dtype());
    other.fixed_dtype = true;  // no caller can pass a number for it
    return Args{self, other};
  });
  op("can_cast promote_types", [](Draw& draw) { return Args{draw.dtype(), draw.some_dtype()}; });
  op("_assert_async _assert_async.msg _functional_assert_async.msg",
     [](Draw& draw) { return completed(draw, {draw.tensor({.max_size = 1})}); });
  op("_assert_tensor_metadata", assert_metadata_args);
  op("sym_constrain_range sym_constrain_range_for_size _functional_sym_constrain_range "
     "_functional_sym_constrain_range_for_size",
     constrain_args)
      .only({Dtype::f32});
  op("_test_optional_intlist _test_optional_filled_intlist _test_optional_floatlist", add_list_args).only({Dtype::f32});
  without_samples("_print", "it writes to the standard output");
  without_samples("_backward retain_grad", "it needs a tensor that is part of an autograd graph");
  without_samples("_make_dual", "it needs an open level of forward-mode autograd");
  without_samples("_fw_primal_copy _make_dual_copy", "it runs only in inference mode");
  without_samples("_propagate_xla_data", "it takes XLA tensors alone");
  op("_new_zeros_with_same_feature_meta", [](Draw& draw) {
    const Tensor self = draw.tensor({.max_rank = 3}).trusted();
    return Args{self, draw.tensor({.max_rank = 3}), draw.between(0, self.rank())};
  }).trusting("self_num_batch_dims");
}

}  // namespace fakecheck::gen
