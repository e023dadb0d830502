// What fakecheck's own harness needs beyond the public headers. It is not installed, and may change in any release.
#pragma once

#include <ATen/core/QuantizerBase.h>
#include <ATen/core/ivalue.h>

#include "fake/facts.h"
#include "fake/mode.h"

namespace c10 {
class OperatorHandle;
}

namespace fakecheck::fake {
struct Source;
}

namespace fakecheck::fake::inspect {

// Fake tensors with any metadata, which no op could make.

c10::Storage make_storage(const Mode& mode, c10::Device device, int64_t bytes);
at::Tensor make_strided(c10::Storage storage, at::ScalarType dtype, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                        int64_t offset);
at::Tensor make_quantized(c10::Storage storage, const at::QuantizerPtr& quantizer, c10::IntArrayRef sizes,
                          c10::IntArrayRef strides, int64_t offset);
at::Tensor make_sparse(at::Layout layout, c10::IntArrayRef sizes, const std::vector<at::Tensor>& parts, bool coalesced);

/// Makes the fake storage a constant, and returns its memory to be filled. `margin` bytes of zeros follow that.
void* make_constant(const c10::Storage& storage, size_t margin);
/// A real tensor over the values of a fake one. Undefined if they are not known.
at::Tensor known_values(const at::Tensor& fake);

/// Makes every size of `fake`, which no op has seen yet, symbolic in place.
void make_symbolic(ShapeEnv& env, const at::Tensor& fake, const std::string& name, Dim dims);
/// Says where `ShapeEnv::bind` finds the value of an unbacked symbol. For afterwards, when nothing more is to be
/// decided.
void give_source(ShapeEnv& env, const c10::SymInt& unbacked, const Source& source);
/// Replaces a symbolic number by its value, with a guard.
void specialise(c10::IValue& number);

/// How an overload is answered on one type of device.
struct Answering {
  /// `rule`, `takeover`, `composite`, `meta`, `sparse` if only sparse or quantized calls have a rule, or `none`.
  std::string_view way;
  bool has_rule = false;                  ///< a rule answers or checks some calls, so it may have facts of its own
  bool checks_devices = false;            ///< its rule takes mixed devices
  bool leaves_devices_to_others = false;  ///< the ops that it calls check them
  std::vector<OnCpu> usual_on_cpu;        ///< for each argument, where no fact says otherwise
};
Answering answering(const c10::OperatorHandle& op, c10::DeviceType device);

/// Why `error`, from a call on meta tensors, says nothing about the call's validity, if that is so.
std::optional<Refusal::Reason> meta_refusal_in(const std::exception& error);
/// Whether a kernel asked for a symbolic size as a plain number.
bool is_for_lack_of_symbols(const std::exception& error);
/// A lack of memory says nothing about a call's validity either.
bool is_out_of_memory(const std::exception& error);

}  // namespace fakecheck::fake::inspect
