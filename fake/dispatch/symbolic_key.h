// Sees calls on the tensors of a mode that has a ShapeEnv, before autograd does. Internal.
//
// Only those tensors have kSymbolicKey, so nothing here costs other fake tensors any time.
#pragma once

#include "fake/dispatch/takeover.h"
#include "fake/unboxing.h"

namespace fakecheck::fake {

struct Call;

/// Answers a call that has symbols, in place of a composite kernel that would ask for plain sizes. No result, or None,
/// leaves the call to that kernel, which is the simplest way to reject an invalid one.
using Decomposition = void (*)(const Op& op, Arguments args, Results& results);

/// `decomposition` must give the right values and gradients, as a trace records its calls. A name that this version
/// of LibTorch lacks is passed over.
void with_symbols(std::initializer_list<const char*> names, Decomposition decomposition);
/// The same for one that gives only the right metadata. A trace gets the call whole, as with `replace`.
void metadata_with_symbols(std::initializer_list<const char*> names, Decomposition decomposition);
/// The same as `with_symbols`, for one that also gets the calls with quantized tensors.
void with_symbols_and_quantized(std::initializer_list<const char*> names, Decomposition decomposition);

/// For composites that branch on sizes. Calls with unbacked sizes try each path, and others go on as they are.
void try_paths_of(std::initializer_list<const char*> names);
/// The same for those whose branches also pin the size of an input. Each call with symbols then takes twice as long.
void avoid_pins_in(std::initializer_list<const char*> names);

/// Whether the overload has a Decomposition.
bool has_decomposition(const Op& op);
/// For a kernel that runs below autograd. Returns whether its Decomposition answered the call.
bool answered_by_decomposition(const Op& op, const Call& call, Stack& stack);

/// Gives an overload that writes a `kernel` of its own at the key. That must pass calls on with `keys_below_symbolic`.
void set_symbolic_kernel(const Op& op, c10::KernelFunction kernel);
c10::DispatchKeySet keys_below_symbolic(const Op& op, c10::DispatchKeySet keys, Arguments args);

}  // namespace fakecheck::fake
