// Tells the samples of an overload that show something new from those that don't.
#pragma once

#include <set>

#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

/// The start of an error's text, which tells which check raised it.
std::string gist(const Observation& observation);

class Novelty {
 public:
  /// Whether no earlier sample had this error, or outputs of this form from an input of this layout.
  bool add(const Sample& sample, const Observation& real);

 private:
  std::set<std::string> seen_;
};

}  // namespace fakecheck
