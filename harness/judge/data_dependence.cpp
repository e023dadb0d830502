#include "harness/judge/data_dependence.h"

#include <algorithm>

#include "harness/judge/other_data.h"

namespace fakecheck {
namespace {

using Place = std::pair<size_t, size_t>;

std::optional<Value> value_at(const Observation& answer, Place place) {
  const auto [output, d] = place;
  if (output >= answer.outputs.size()) return std::nullopt;
  const auto* tensor = std::get_if<TensorInfo>(&answer.outputs[output]);
  if (tensor == nullptr) return std::get<Value>(answer.outputs[output]);
  if (d >= tensor->sizes.size()) return std::nullopt;
  return std::visit([](const auto& size) { return Value(size); }, tensor->sizes[d]);
}

/// Where the subject has a symbol for a real size, or with `numbers` for a real number too.
std::map<Place, std::string> symbols_in(const Verdict& verdict, bool numbers) {
  std::map<Place, std::string> symbols;
  for (size_t output = 0; output < verdict.subject.outputs.size(); ++output) {
    const auto* tensor = std::get_if<TensorInfo>(&verdict.subject.outputs[output]);
    const size_t places = tensor != nullptr ? tensor->sizes.size() : size_t{numbers};
    for (size_t d = 0; d < places; ++d) {
      const Value claimed = value_at(verdict.subject, {output, d}).value_or(Value());
      const std::optional<Value> real = value_at(verdict.real, {output, d});
      if (claimed.is<std::string>() && real && !real->is<std::string>())
        symbols[{output, d}] = *claimed.as<std::string>();
    }
  }
  return symbols;
}

/// Whether an argument is the `item()` of a tensor.
bool takes_item(const Sample& sample) {
  return std::ranges::count(sample.before, "aten::_local_scalar_dense", &OpCall::op) > 0;
}

}  // namespace

bool DataDependence::goes_by_op(const Sample& sample) const { return thorough_ && has_fixed_data(sample); }

bool DataDependence::any_variant(const Sample& sample, const std::function<bool(const Sample&)>& visit) const {
  return any_with_other_data(sample, visit) || (!as_generator_1_ && any_with_extreme_data(sample, visit)) ||
         (thorough_ && (any_with_one_element_selected(sample, /*fewest_masks=*/1, visit) ||
                        any_with_negative_integers(sample, visit)));
}

Observation DataDependence::baseline(const Sample& sample, const Observation& real) {
  return recorded_ ? experiments_->observe(sample) : real;
}

bool DataDependence::decides_error(const Sample& sample, const Observation& real) {
  if (real.answer != Observation::Answer::kError || baseline(sample, real).succeeded()) return false;
  if (goes_by_op(sample) && errors_of_data_.contains({sample.op, real.text})) return true;
  const bool decides =
      any_variant(sample, [&](const Sample& other) { return experiments_->observe(other).succeeded(); });
  if (decides && thorough_) errors_of_data_.emplace(sample.op, real.text);
  return decides;
}

bool DataDependence::changes_answer(const Sample& sample, const Observation& real) {
  if (takes_item(sample) || (goes_by_op(sample) && is_known_to_matter(sample.op))) return true;
  const Observation usual = baseline(sample, real);
  const bool changes = usual.succeeded() && any_variant(sample, [&](const Sample& other) {
                         const Observation answer = experiments_->observe(other);
                         // All that a validator does is raise.
                         return answer.succeeded() ? compare(sample, usual, answer).has_value()
                                                   : (usual.outputs.empty() || !sample.is_single_call()) &&
                                                         sample.op.find("_validate") != std::string::npos;
                       });
  if (changes) ops_where_it_matters_.insert(sample.op);
  return changes;
}

bool DataDependence::is_read_by_composite(const Sample& sample) {
  if (!read_detector_) read_detector_ = make_read_detector_();
  return read_detector_->observe(sample).outputs == std::vector<Output>{Value(true)};
}

void DataDependence::drop_changing(std::map<Place, std::string>& symbols, const Sample& sample,
                                   const Observation& real) {
  if (symbols.empty()) return;
  const auto drops_all = [&](const Sample& other) {
    const Observation answer = experiments_->observe(other);
    std::erase_if(symbols, [&](const auto& symbol) {
      const std::optional<Value> now = value_at(answer, symbol.first);
      const bool changes = now && now != value_at(real, symbol.first);
      if (changes) places_that_change_.emplace(sample.op, symbol.first);
      return changes;
    });
    return symbols.empty();
  };
  if (!any_variant(sample, drops_all) && !as_generator_1_) any_with_one_position_apart(sample, drops_all);
}

std::string DataDependence::needless_symbol(const Sample& sample, const Verdict& verdict) {
  if (takes_item(sample)) return {};
  std::map<Place, std::string> symbols = symbols_in(verdict, /*numbers=*/false);
  if (goes_by_op(sample))
    std::erase_if(symbols, [&](const auto& symbol) { return places_that_change_.contains({sample.op, symbol.first}); });
  drop_changing(symbols, sample, verdict.real);
  return symbols.empty() ? "" : symbols.begin()->second;
}

bool DataDependence::matters_to_op(const Sample& sample, const Observation& real) {
  if (ops_where_it_matters_.contains(sample.op) || has_empty_tensor(sample)) return true;
  const Observation usual = baseline(sample, real);
  const bool matters = any_variant(sample, [&](const Sample& other) {
    const Observation answer = experiments_->observe(other);
    return answer.answer != Observation::Answer::kCrash &&
           (answer.answer != usual.answer || (answer.succeeded() && compare(sample, usual, answer)));
  });
  if (matters) ops_where_it_matters_.insert(sample.op);
  return matters;
}

std::string DataDependence::symbol_needless_in_op(const Sample& sample, const Verdict& verdict) {
  const Observation usual = baseline(sample, verdict.real);
  if (has_empty_tensor(sample) || !usual.succeeded()) return {};
  std::map<Place, std::string> symbols = symbols_in(verdict, /*numbers=*/true);
  std::erase_if(symbols, [&](const auto& symbol) { return places_that_change_.contains({sample.op, symbol.first}); });
  drop_changing(symbols, sample, usual);
  return symbols.empty() ? "" : symbols.begin()->second;
}

}  // namespace fakecheck
