// Makes the samples of one overload from an entry.
#pragma once

#include <set>

#include "generators/draw.h"

namespace fakecheck::gen {

/// Raised whenever the same seed would give other samples or verdicts. Earlier versions stay, for the lists and the
/// recordings that were made with them: docs/lists.md says how they differ.
constexpr int kGeneratorVersion = 2;

struct Search;

/// How to make valid calls of some overloads.
struct Entry {
  /// Only these dtypes are sampled: for an op whose tensors' dtypes are all fixed, or that has none.
  Entry& only(std::vector<Dtype> sampled);
  /// The real kernel doesn't check these parameters, which spaces separate, and a bad value is undefined behaviour. So
  /// they stay as the entry drew them. `*` is all of them, and `out` all the `out=` tensors.
  Entry& trusting(std::string_view parameters);

  /// The real kernel reads or writes out of bounds on the samples that `applies` picks out, so it has no answer to
  /// compare with. They are drawn again, and `coverage` shows `fault`, which says what the kernel does wrong. A sample
  /// of an `out=` overload is shown twice: before it has those arguments, and after.
  Entry& undefined_when(std::string fault, std::function<bool(const Sample&)> applies);

  /// The same for a fault of the CUDA kernel alone, such as a crash of its host code. Those samples are drawn as on any
  /// device, and counted as not compared.
  Entry& undefined_on_cuda(std::string fault, std::function<bool(const Sample&)> applies);

  /// The real kernel's work grows faster than its tensors do, so `--thorough` gives it no size past 65,535.
  Entry& slow_when_huge();

  bool trusts(std::string_view parameter) const;

  std::function<Args(Draw&)> draw;
  std::vector<Dtype> dtypes;
  std::vector<std::string> trusted;
  bool sparse = false;
  std::vector<std::pair<std::string, std::function<bool(const Sample&)>>> undefined;
  std::string why_no_samples;  ///< if set, the overloads are not sampled
  std::vector<std::pair<std::string, std::function<bool(const Sample&)>>> undefined_for_cuda;
  bool varies_examples = false;  ///< its tape doesn't decide the sizes or the data, so it is the sample that is shrunk
  bool is_slow_when_huge = false;
};

class Generator {
 public:
  /// `entry` was written for the overload `written_for`, which is `schema` or a sibling. All must outlive this.
  Generator(const Schema& schema, const Schema& written_for, const Entry& entry, const Schemas& schemas, Oracle oracle);

  /// Why the overload can have no samples, or nothing.
  std::string why_no_samples() const;
  bool samples_dtype(Dtype dtype) const;
  const Entry& entry() const { return entry_; }
  /// The parameters for which the entry has drawn a tensor whose sizes no invalid call may change.
  const std::set<std::string>& trusted_so_far() const { return trusted_so_far_; }

  /// Sample `index` of `dtype`. Throws Draw::Rejected if the entry can make none.
  Sample generate(Choices& choices, Dtype dtype, int64_t index) const;
  /// The same for one of the searches of `--thorough`.
  Sample generate(Choices& choices, Dtype dtype, int64_t index, const Search& search) const;

 private:
  /// `trusted` gets the parameters for which the entry drew a trusted tensor.
  Sample attempt(Draw& draw, const Search* search = nullptr, std::vector<std::string>* trusted = nullptr) const;
  Sample attempt(Choices& choices, Dtype dtype, const Search& search, int64_t huge) const;
  /// It is made at a small size first, to see how its tensors and results grow.
  Sample huge_attempt(Choices& choices, Dtype dtype, const Search& search) const;
  void require_defined(const Sample& sample) const;
  /// Leaves `sample` as it was.
  std::vector<Tensor> functional_results(Sample& sample) const;

  const Schema& schema_;
  const Schema& written_for_;
  const Entry& entry_;
  const Schemas& schemas_;
  Oracle oracle_;
  const Schema* functional_ = nullptr;
  mutable std::set<std::string> trusted_so_far_;
};

/// Whether every input of `variant` is one of `other`: all of them, in order, if `exactly`, and otherwise by name.
bool takes_inputs_of(const Schema& variant, const Schema& other, bool exactly);

/// The words of `text`, which spaces separate.
std::vector<std::string> words_of(std::string_view text);

}  // namespace fakecheck::gen
