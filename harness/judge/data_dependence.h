// Finds out by experiment whether an answer or an error rests on the values in the tensors. Only the real side is
// asked.
#pragma once

#include <set>

#include "harness/judge/compare.h"
#include "harness/subjects/subject.h"

namespace fakecheck {

class DataDependence {
 public:
  /// `experiments` must survive a crash: it gets data that may be invalid. `read_detector` makes a subject that
  /// answers whether a composite kernel reads a value.
  DataDependence(Subject& experiments, std::function<std::unique_ptr<Subject>()> read_detector,
                 const CompareOptions& options)
      : experiments_(&experiments),
        make_read_detector_(std::move(read_detector)),
        recorded_(options.recorded),
        as_generator_1_(options.as_generator_1),
        thorough_(options.thorough) {}

  // Where no experiment can change the data of a thorough run's sample, the earlier samples of its overload decide.

  /// Whether other data makes the call valid.
  bool decides_error(const Sample& sample, const Observation& real);
  /// Whether other data changes the outputs.
  bool changes_answer(const Sample& sample, const Observation& real);
  bool is_read_by_composite(const Sample& sample);
  /// The first symbol among the subject's sizes that other data leaves as it is, or nothing.
  std::string needless_symbol(const Sample& sample, const Verdict& verdict);

  // A kernel can't be expected to single out the calls whose answer no data changes. So these two also hold where an
  // earlier sample of the overload has shown it, and where the tensors are empty.

  /// Whether data changes the outputs of the overload, or makes it raise.
  bool matters_to_op(const Sample& sample, const Observation& real);
  /// Whether an earlier sample has shown that.
  bool is_known_to_matter(const std::string& op) const { return ops_where_it_matters_.contains(op); }
  /// As `needless_symbol`, for sizes and for outputs that are numbers.
  std::string symbol_needless_in_op(const Sample& sample, const Verdict& verdict);

 private:
  /// An output, and one of its dimensions. A number counts as a tensor's only size.
  using Place = std::pair<size_t, size_t>;

  bool goes_by_op(const Sample& sample) const;
  bool any_variant(const Sample& sample, const std::function<bool(const Sample&)>& visit) const;
  /// What experiments are held against: the real answer, or their own if they run on another device.
  Observation baseline(const Sample& sample, const Observation& real);
  /// Takes out of `symbols` those that other data changes.
  void drop_changing(std::map<Place, std::string>& symbols, const Sample& sample, const Observation& real);

  Subject* experiments_;
  std::function<std::unique_ptr<Subject>()> make_read_detector_;
  std::unique_ptr<Subject> read_detector_;
  bool recorded_;  ///< the real answers are another device's
  bool as_generator_1_;
  bool thorough_;
  std::set<std::pair<std::string, std::string>> errors_of_data_;  ///< ops and texts
  std::set<std::string> ops_where_it_matters_;
  std::set<std::pair<std::string, Place>> places_that_change_;
};

}  // namespace fakecheck
