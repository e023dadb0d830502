#include "generators/generator.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "generators/arguments.h"
#include "generators/assemble.h"
#include "generators/lazy_writes.h"
#include "generators/out_tensors.h"
#include "generators/searches.h"
#include "generators/twists.h"
#include "samples/file_ops.h"

namespace fakecheck::gen {
namespace {

template <typename Attempt>
Sample first_accepted(const Attempt& attempt) {
  constexpr int kAttempts = 8;
  for (int tried = 1;; ++tried) {
    try {
      return attempt();
    } catch (const Draw::Rejected&) {
      if (tried == kAttempts) throw;
    }
  }
}

size_t count_inputs(const Schema& schema) {
  return schema.parameters.size() - std::ranges::count_if(schema.parameters, &Parameter::out);
}

Difficulty difficulty_of(int64_t index) {
  return index == 0 ? Difficulty::kPlain : index < 3 ? Difficulty::kValid : Difficulty::kAny;
}

int64_t memory_of(const Sample& sample) {
  int64_t elements = 0;
  for (const TensorSpec& tensor : sample.tensors) elements += std::max(tensor.extent(), tensor.numel());
  return elements;
}

}  // namespace

const Schema* functional_sibling(const Schema& schema, const Schemas& schemas) {
  const std::string op(schema.op());
  for (const bool exactly : {true, false}) {
    for (const std::string& name : {op, op + "_functional"}) {
      for (auto other = schemas.lower_bound(name); other != schemas.end() && other->second.op() == name; ++other) {
        if (!other->second.has_out() && !other->second.returns.empty() &&
            takes_inputs_of(schema, other->second, exactly))
          return &other->second;
      }
    }
  }
  return nullptr;
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const size_t end = std::min(text.find(' '), text.size());
    if (end > 0) words.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return words;
}

Entry& Entry::only(std::vector<Dtype> sampled) {
  dtypes = std::move(sampled);
  return *this;
}

Entry& Entry::trusting(std::string_view parameters) {
  trusted = words_of(parameters);
  return *this;
}

Entry& Entry::undefined_when(std::string fault, std::function<bool(const Sample&)> applies) {
  undefined.emplace_back(std::move(fault), std::move(applies));
  return *this;
}

Entry& Entry::undefined_on_cuda(std::string fault, std::function<bool(const Sample&)> applies) {
  undefined_for_cuda.emplace_back(std::move(fault), std::move(applies));
  return *this;
}

Entry& Entry::slow_when_huge() {
  is_slow_when_huge = true;
  return *this;
}

bool Entry::trusts(std::string_view parameter) const {
  return std::ranges::any_of(trusted, [&](const std::string& name) { return name == parameter || name == "*"; });
}

bool takes_inputs_of(const Schema& variant, const Schema& other, bool exactly) {
  const size_t inputs = count_inputs(variant);
  if (exactly && inputs != count_inputs(other)) return false;
  // `out=` parameters come last.
  for (size_t i = 0; i < inputs; ++i) {
    const Parameter* counterpart = exactly ? &other.parameters[i] : other.find(variant.parameters[i].name);
    if (counterpart == nullptr || !counterpart->same_type(variant.parameters[i])) return false;
  }
  return exactly || std::ranges::all_of(other.parameters, [&](const Parameter& each) {
           return each.default_value || each.optional || variant.find(each.name) != nullptr;
         });
}

Generator::Generator(const Schema& schema, const Schema& written_for, const Entry& entry, const Schemas& schemas,
                     Oracle oracle)
    : schema_(schema),
      written_for_(written_for),
      entry_(entry),
      schemas_(schemas),
      oracle_(std::move(oracle)),
      functional_(schema.has_out() ? functional_sibling(schema, schemas) : nullptr) {}

std::string Generator::why_no_samples() const {
  if (!entry_.why_no_samples.empty()) return entry_.why_no_samples;
  if (opens_files(schema_.name)) return "it opens a file";
  for (const Parameter& parameter : schema_.parameters) {
    if (parameter.type == Parameter::Type::kOther && !parameter.optional && !parameter.default_value) {
      return fmt::format("a sample can't hold its argument `{}`", parameter.name);
    }
  }
  return {};
}

bool Generator::samples_dtype(Dtype dtype) const {
  // The composite `out=` overload of an op for quantized tensors alone takes those too.
  const bool quantized =
      schema_.has_quantized_kernel ||
      (schema_.composite && functional_ != nullptr && functional_->has_quantized_kernel && !functional_->runnable());
  if (is_quantized(dtype) ? entry_.sparse || !quantized : !entry_.sparse && !schema_.runnable()) return false;
  return entry_.dtypes.empty() || std::ranges::count(entry_.dtypes, dtype) > 0;
}

Sample Generator::generate(Choices& choices, Dtype dtype, int64_t index) const {
  // Sparse and quantized kernels check too little for a changed argument to be safe.
  const Difficulty hardest = entry_.sparse || is_quantized(dtype) ? Difficulty::kValid : Difficulty::kAny;
  Draw draw(choices, {schema_, schemas_, oracle_, dtype, std::min(difficulty_of(index), hardest)});
  Sample sample = first_accepted([&] { return attempt(draw); });
  sample.id = fmt::format("{}/{}/{}", schema_.name, name_of(dtype), index);
  return sample;
}

Sample Generator::generate(Choices& choices, Dtype dtype, int64_t index, const Search& search) const {
  Sample sample = first_accepted([&] {
    return search.reach == Reach::kHuge ? huge_attempt(choices, dtype, search)
                                        : attempt(choices, dtype, search, Reacher::kHugeSize);
  });
  sample.id = fmt::format("{}/{}/{}-{}", schema_.name, name_of(dtype), search.name, index);
  return sample;
}

Sample Generator::huge_attempt(Choices& choices, Dtype dtype, const Search& search) const {
  constexpr int64_t kTrialSize = 256;
  if (entry_.is_slow_when_huge) throw Draw::Rejected("the real kernel would be slow");
  const auto start = static_cast<std::ptrdiff_t>(choices.count());
  const Sample trial = attempt(choices, dtype, search, kTrialSize);
  const std::vector<Tensor> results = tensors_like(require_valid(oracle_, trial), dtype);
  int64_t elements = memory_of(trial);
  for (const Tensor& result : results) elements += result.numel();
  if (elements * (Reacher::kHugeSize / kTrialSize) > budget::kElements || std::ssize(results) > kTrialSize / 8)
    throw Draw::Rejected("its results would be too large");
  const Tape tape = choices.tape();
  Choices same(Tape(tape.begin() + start, tape.end()));
  return attempt(same, dtype, search, Reacher::kHugeSize);
}

Sample Generator::attempt(Choices& choices, Dtype dtype, const Search& search, int64_t huge) const {
  const Difficulty difficulty = search.keeps_only_news ? Difficulty::kAny : Difficulty::kValid;
  Draw draw(choices, {schema_, schemas_, oracle_, dtype, difficulty, search.reach, huge});
  Entry as_drawn{.trusted = entry_.trusted};
  Sample sample = attempt(draw, &search, &as_drawn.trusted);
  const auto require_defined_anywhere = [&] {
    require_defined(sample);
    for (const auto& [fault, applies] : entry_.undefined_for_cuda) {
      if (applies(sample)) throw Draw::Rejected(fault);
    }
  };
  require_defined_anywhere();
  if (search.change == nullptr) return sample;
  search.change(draw, as_drawn, sample);
  // An entry's predicates look for its tensors among the arguments.
  if (sample.before.empty()) require_defined_anywhere();
  return sample;
}

Sample Generator::attempt(Draw& draw, const Search* search, std::vector<std::string>* trusted) const {
  const Args drawn = entry_.draw(draw);
  if (!draw.has_reached()) throw Draw::Rejected("the entry has no such sizes");
  if (draw.context().reach != Reach::kUsual) draw.require_within_budget(drawn);
  BoundArgs args = gen::bind(written_for_, drawn);
  const bool by_position = takes_inputs_of(schema_, written_for_, /*exactly=*/true);
  for (Bound& bound : args) {
    bound.trusted = entry_.trusts(bound.parameter->name);
    bound.parameter = by_position ? &schema_.parameters[bound.parameter - written_for_.parameters.data()]
                                  : schema_.find(bound.parameter->name);
  }
  std::erase_if(args, [](const Bound& bound) { return bound.parameter == nullptr; });
  for (Bound& bound : args) {
    each_tensor(bound.arg, [&](const Tensor& tensor) {
      if (tensor.fixed_sizes && !bound.trusted) trusted_so_far_.insert(bound.parameter->name);
      if (tensor.fixed_sizes && tensor.fixed_dtype && trusted != nullptr) trusted->push_back(bound.parameter->name);
    });
  }

  const std::string_view origin =
      search != nullptr && search->breaks_shape ? break_shape(draw, args) : twist(draw, args);
  Sample sample = laid_out_sample(draw, args, search != nullptr ? search->layout : std::nullopt);
  if (search != nullptr && memory_of(sample) > budget::kElements) throw Draw::Rejected("the sample is too large");
  sample.origin = origin;
  sample.dtype = draw.dtype();
  require_defined(sample);
  if (!schema_.has_out()) return sample;
  add_out_tensors(draw, sample, functional_results(sample), entry_.trusts("out"));
  require_defined(sample);
  return sample;
}

void Generator::require_defined(const Sample& sample) const {
  for (const auto& [fault, applies] : entry_.undefined) {
    if (applies(sample)) throw Draw::Rejected(fault);
  }
  if (frees_twice(schema_, sample)) throw Draw::Rejected(std::string(kFreesTwice));
}

std::vector<Tensor> Generator::functional_results(Sample& sample) const {
  if (functional_ == nullptr) return {};
  std::string op = std::exchange(sample.op, functional_->name);
  auto kwargs = sample.kwargs;
  if (takes_inputs_of(schema_, *functional_, /*exactly=*/true)) {
    for (auto& [name, value] : sample.kwargs)
      name = functional_->parameters[schema_.find(name) - schema_.parameters.data()].name;
  } else if (functional_->find("dtype") != nullptr && schema_.find("dtype") == nullptr) {
    sample.kwargs.emplace_back("dtype", sample.filed_dtype());  // a factory's `out=` tensor stands for its dtype
  }
  std::vector<Tensor> results = tensors_like(oracle_(sample), sample.filed_dtype());
  sample.op = std::move(op);
  sample.kwargs = std::move(kwargs);
  // The functional form of an op that writes several lists returns them all, and `out=` stands for the first alone.
  const auto* first = sample.args.empty() ? nullptr : sample.args.front().as<Values>();
  const bool has_one_list = schema_.parameters.size() == count_inputs(schema_) + 1 && schema_.parameters.back().list;
  if (has_one_list && functional_->returns.size() > 1 && first != nullptr && first->size() < results.size())
    results.resize(first->size());
  return results;
}

}  // namespace fakecheck::gen
