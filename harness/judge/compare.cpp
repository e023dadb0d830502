#include "harness/judge/compare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/hash.h"

namespace fakecheck {
namespace {

using Answer = Observation::Answer;

bool is_chosen_by_library(const Extent& size) {
  const auto* text = std::get_if<std::string>(&size);
  return text != nullptr && *text == Observation::kChosenSize;
}

/// The subject's has question marks for each tensor whose values it doesn't know.
bool digests_agree(std::string_view real, std::string_view subject) {
  return std::ranges::equal(real, subject, [](char theirs, char ours) { return ours == theirs || ours == '?'; });
}

/// A scale of NaN equals itself.
bool same_quantization(std::optional<QuantizedInfo> real, std::optional<QuantizedInfo> subject) {
  if (real && subject && std::isnan(real->scale.value_or(0)) && std::isnan(subject->scale.value_or(0)))
    real->scale = subject->scale = 0;
  return real == subject;
}

class Comparison {
 public:
  Comparison(const CompareOptions& options, DataFacts facts) : options_(options), facts_(facts) {}

  std::vector<Kind> kinds() && { return std::move(kinds_); }

  void observations(const Sample& sample, const Observation& real, const Observation& subject) {
    ranges_ = &subject.ranges;
    if (options_.valid_only && !real.succeeded()) return;
    if (!expect(real.answer != Answer::kCrash && subject.answer != Answer::kCrash, Kind::kCrash) || facts_.error)
      return;
    if (subject.answer == Answer::kRefused) {
      expect(facts_.dependent && subject.text != Observation::kUnsupported, Kind::kRefused);
    } else if (!real.succeeded()) {
      if (expect(!subject.succeeded(), lacks_dtype(real) ? Kind::kUnsupportedDtype : Kind::kMissingError))
        changes_after_error(real, subject);
    } else if (expect(subject.succeeded(), Kind::kSpuriousError) &&
               (expect(real.outputs.size() == subject.outputs.size(), Kind::kOutputCount) ||
                !options_.as_generator_1)) {
      for (size_t i = 0; i < std::min(real.outputs.size(), subject.outputs.size()); ++i)
        outputs(real.outputs[i], subject.outputs[i]);
      changes(sample, real, subject);
      expect(real.bumped == subject.bumped, Kind::kVersion);
      expect(!out_of_range_, Kind::kRange);
      expect(digests_agree(real.digest, subject.digest), Kind::kValues);
    }
    for (const Observation& cached : subject.cached) {
      expect(!compare(sample, {.outputs = subject.outputs, .changed = subject.changed, .bumped = subject.bumped},
                      cached, options_),
             Kind::kCache);
    }
  }

 private:
  bool expect(bool holds, Kind otherwise) {
    if (holds) return true;
    const bool is_new = options_.as_generator_1 ? kinds_.empty() : std::ranges::count(kinds_, otherwise) == 0;
    if (is_new && std::ranges::count(options_.ignored, otherwise) == 0) kinds_.push_back(otherwise);
    return false;
  }

  /// Whether `symbol` may stand for a real number.
  bool stands_for(const std::string& symbol, const int64_t* number) {
    if (const auto range = ranges_->find(symbol); range != ranges_->end() && number != nullptr) {
      const auto& [lowest, highest] = range->second;
      out_of_range_ = out_of_range_ || *number < lowest.value_or(*number) || *number > highest.value_or(*number);
    }
    return facts_.dependent;
  }

  bool same(const Extent& real, const Extent& subject) {
    if (is_chosen_by_library(real) || (options_.dry_subject && is_chosen_by_library(subject))) return true;
    const auto* symbol = std::get_if<std::string>(&subject);
    return real == subject || (symbol != nullptr && stands_for(*symbol, std::get_if<int64_t>(&real)));
  }

  bool same(const SparseInfo& real, SparseInfo subject) {
    if (same(real.nnz, subject.nnz)) subject.nnz = real.nnz;
    return real == subject;
  }

  void outputs(const Output& real, const Output& subject) {
    const auto* value = std::get_if<Value>(&real);
    const auto* claimed = std::get_if<Value>(&subject);
    if (value == nullptr && claimed == nullptr) {
      tensors(std::get<TensorInfo>(real), std::get<TensorInfo>(subject));
    } else if (value == nullptr || value->is<None>()) {
      expect(real == subject, Kind::kPresence);
    } else {
      const auto* symbol = claimed != nullptr ? claimed->as<std::string>() : nullptr;
      expect(real == subject || (symbol != nullptr && stands_for(*symbol, value->as<int64_t>())), Kind::kValue);
    }
  }

  void tensors(const TensorInfo& real, const TensorInfo& subject) {
    const auto same_extent = [this](const Extent& a, const Extent& b) { return same(a, b); };
    const bool same_sizes = expect(real.sizes.size() == subject.sizes.size(), Kind::kRank) &&
                            expect(std::ranges::equal(real.sizes, subject.sizes, same_extent), Kind::kSizes);
    expect(real.dtype == subject.dtype, Kind::kDtype);
    expect(real.layout == subject.layout && real.sparse.has_value() == subject.sparse.has_value() &&
               (!real.sparse || same(*real.sparse, *subject.sparse)),
           Kind::kLayout);
    expect(same_quantization(real.quantized, subject.quantized), Kind::kQuantization);
    expect(real.device == subject.device || !options_.devices, Kind::kDevice);
    expect(real.conj == subject.conj, Kind::kConj);
    expect(real.neg == subject.neg, Kind::kNeg);
    if (real.storage) {
      expect(real.storage == subject.storage, Kind::kAlias);
      expect(real.is == subject.is, Kind::kIdentity);
    }
    if (same_sizes) geometry(real, subject);
  }

  void geometry(const TensorInfo& real, const TensorInfo& subject) {
    if (!options_.exact_strides && std::ranges::count(real.sizes, Extent(int64_t{0})) > 0) return;
    expect(same(real.offset, subject.offset), Kind::kOffset);
    if (!expect(real.strides.size() == subject.strides.size(), Kind::kStrides)) return;
    for (size_t d = 0; d < std::min(real.strides.size(), real.sizes.size()); ++d) {
      const bool counts = options_.exact_strides || real.sizes[d] != Extent(int64_t{1});
      expect(!counts || same(real.strides[d], subject.strides[d]), Kind::kStrides);
    }
  }

  void changes(const Sample& sample, const Observation& real, const Observation& subject) {
    for (size_t i = 0; i < sample.tensors.size(); ++i) {
      const auto really = real.changed.find(i);
      const auto claimed = subject.changed.find(i);
      if (really == real.changed.end() && claimed == subject.changed.end()) continue;
      const TensorInfo before =
          unchanged(sample.tensors[i], (really != real.changed.end() ? really : claimed)->second.device);
      Comparison input(options_, facts_);
      input.ranges_ = ranges_;
      input.tensors(really != real.changed.end() ? really->second : before,
                    claimed != subject.changed.end() ? claimed->second : before);
      expect(input.kinds_.empty(), Kind::kInputMetadata);
      out_of_range_ = out_of_range_ || input.out_of_range_;
    }
  }

  /// How far a real kernel gets before it raises is its own affair. But what it leaves alone, the subject must too.
  void changes_after_error(const Observation& real, const Observation& subject) {
    if (options_.as_generator_1) return;
    for (const auto& [input, after] : subject.changed) expect(real.changed.contains(input), Kind::kInputMetadata);
  }

  static TensorInfo unchanged(const TensorSpec& spec, const std::string& device) {
    TensorInfo info{spec.dtype,
                    {spec.sizes.begin(), spec.sizes.end()},
                    {spec.strides.begin(), spec.strides.end()},
                    spec.offset,
                    device,
                    spec.conj,
                    spec.neg};
    if (const auto& [scale, zero_point, axis] = spec.quantization; is_quantized(spec.dtype) && !axis)
      info.quantized = {"per_tensor_affine", scale, zero_point};
    return info;
  }

  const CompareOptions& options_;
  DataFacts facts_;
  std::vector<Kind> kinds_;
  const std::map<std::string, SymbolRange>* ranges_ = nullptr;
  bool out_of_range_ = false;
};

class Digest {
 public:
  uint64_t value() const { return value_; }

  void add(uint64_t number) { value_ = mixed(value_ + number + 1); }

  void add(const Extent& extent) {
    const auto* number = std::get_if<int64_t>(&extent);
    add(number != nullptr ? static_cast<uint64_t>(*number) : 0);
  }

  void add(const TensorInfo& tensor) {
    for (const uint64_t fact :
         {stable_hash(name_of(tensor.dtype)), stable_hash(name_of(tensor.layout)), stable_hash(tensor.device),
          uint64_t{tensor.conj}, uint64_t{tensor.neg}, static_cast<uint64_t>(tensor.storage.value_or(-1)),
          static_cast<uint64_t>(tensor.is.value_or(-1)), uint64_t{tensor.sizes.size()}})
      add(fact);
    for (const Extent& size : tensor.sizes) add(size);
    for (const Extent& stride : tensor.strides) add(stride);
    add(tensor.offset);
    if (tensor.sparse) add(uint64_t{tensor.sparse->coalesced});
    if (tensor.quantized) add(stable_hash(tensor.quantized->qscheme));
  }

  /// A floating-point result may differ from one CPU to the next.
  void add(const Value& value) {
    add(uint64_t{value.variant.index()});
    if (const auto* number = value.as<int64_t>()) add(static_cast<uint64_t>(*number));
    if (const auto* flag = value.as<bool>()) add(uint64_t{*flag});
  }

 private:
  uint64_t value_ = 0;
};

}  // namespace

std::vector<Kind> differences(const Sample& sample, const Observation& real, const Observation& subject,
                              const CompareOptions& options, DataFacts facts) {
  Comparison comparison(options, facts);
  comparison.observations(sample, real, subject);
  return std::move(comparison).kinds();
}

std::optional<Kind> compare(const Sample& sample, const Observation& real, const Observation& subject,
                            const CompareOptions& options, DataFacts facts) {
  const std::vector<Kind> kinds = differences(sample, real, subject, options, facts);
  return kinds.empty() ? std::nullopt : std::optional(kinds.front());
}

uint64_t digest_of(const Observation& real) {
  Digest digest;
  digest.add(static_cast<uint64_t>(real.answer));
  for (const Output& output : real.outputs) std::visit([&](const auto& held) { digest.add(held); }, output);
  for (const auto& [input, after] : real.changed) digest.add(after);
  return digest.value();
}

bool lacks_dtype(const Observation& real) {
  return real.answer == Answer::kError && real.text.find("not implemented for '") != std::string::npos;
}

bool poisons_device(const Observation& answer) {
  constexpr std::array kSigns{"device-side assert", "CUDA error", "HIP error", "illegal memory access"};
  return answer.answer == Observation::Answer::kError &&
         std::ranges::any_of(kSigns, [&](const char* sign) { return answer.text.find(sign) != std::string::npos; });
}

bool has_unnamed_result(const Observation& answer) {
  return answer.answer == Answer::kError && answer.text.starts_with("the sample format has no name for");
}

bool lacks_kernel(const Observation& real) {
  return real.answer == Answer::kError && real.text.starts_with("Could not run '");
}

}  // namespace fakecheck
