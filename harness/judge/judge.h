// Gives the verdict on a sample: the plain comparison, and then each further check that the options ask for.
#pragma once

#include "harness/judge/referee.h"

namespace fakecheck {

class Judge : public Sides {
 public:
  Judge(Sides sides, CompareOptions options) : Sides(std::move(sides)), referee_(*this, std::move(options)) {}

  /// Where a further check gives the verdict, `sample` becomes the one that it is about, such as the backward one.
  Verdict judge(Sample& sample) { return judge(sample, real().observe(sample)); }
  /// `real` is the real side's answer to `sample`.
  Verdict judge(Sample& sample, Observation real);

  /// Lets the subject start on a sample, if `judge` will begin by asking it just that. They must come in that order.
  void expect(const Sample& sample, const Observation& real);

  const CompareOptions& options() const { return referee_.options(); }

 private:
  Referee referee_;
};

}  // namespace fakecheck
