// When two observations agree. docs/formats.md has the rules in words.
#pragma once

#include "results/verdict.h"
#include "samples/schema.h"

namespace fakecheck {

struct CompareOptions {
  bool exact_strides = false;  ///< strides count on dimensions of size 1 and on empty tensors too
  bool devices = true;         ///< false for a subject that stands for no device
  std::vector<Kind> ignored;
  bool valid_only = false;           ///< only calls that the real kernel accepts are compared
  bool symbolic = false;             ///< answers are symbolic, and are compared at other sizes too
  bool values = false;               ///< the values that the subject computes are compared too
  bool recorded = false;             ///< the real answers come from a file, and experiments from another device
  bool dry = false;                  ///< no kernel of the real side writes a value
  bool dry_subject = false;          ///< the subject is a dry run
  bool complete_device = true;       ///< false for one that may lack the kernels that a composite op calls
  bool backward = false;             ///< gradients are compared too
  bool constants = false;            ///< some valid calls are made again on constants
  bool as_generator_1 = false;       ///< a sample has one kind at most, and is checked no further than it was then
  const Schemas* schemas = nullptr;  ///< if given, the real kernels outside aten are held against them
  bool thorough = false;             ///< each sample gets the further checks that suit it
  bool symbolic_samples = false;     ///< one that asks for symbols is judged as with `symbolic`, and must pin no size
};

/// What the real side has found out about a sample's data.
struct DataFacts {
  bool dependent = false;  ///< the answer rests on the values in the tensors
  bool error = false;      ///< the real kernel raised because of those values
};

/// The ways, of those not ignored, in which `subject` departs from `real`.
std::vector<Kind> differences(const Sample& sample, const Observation& real, const Observation& subject,
                              const CompareOptions& options = {}, DataFacts facts = {});
/// The first of them.
std::optional<Kind> compare(const Sample& sample, const Observation& real, const Observation& subject,
                            const CompareOptions& options = {}, DataFacts facts = {});

/// A hash of all in `real` that a comparison looks at.
uint64_t digest_of(const Observation& real);

/// Whether the real kernel's error says that it has no code for a dtype.
bool lacks_dtype(const Observation& real);
/// Whether the error is one after which an accelerator fails every later call of the process. It may also be an
/// earlier call's.
bool poisons_device(const Observation& answer);
/// Whether the call gave a result that no observation can hold, which then looks like an error.
bool has_unnamed_result(const Observation& answer);
/// Whether the error says that the device has no kernel for the op, or for one that it calls.
bool lacks_kernel(const Observation& real);

}  // namespace fakecheck
