// The real kernels' answers to generated samples, recorded on one machine for use on others.
#pragma once

#include <unordered_map>

#include "samples/observation.h"
#include "samples/schema.h"

namespace fakecheck {

/// Where a recording was made.
struct Provenance {
  std::string device;
  std::string torch_version;
  std::vector<std::string> kernels;  ///< the overloads that the device has a kernel for; empty for the CPU

  bool operator==(const Provenance&) const = default;
};

/// Whether `fakecheck samples` made it.
bool is_generated(const Sample& sample);

/// The observation's line, with a digest of the sample. A file's first line gets the `provenance` too.
std::string recorded_line(const Sample& sample, const Observation& answer, const Provenance* provenance);

class Recording {
 public:
  /// Throws BadInput unless the file holds recorded lines of one provenance.
  explicit Recording(const std::string& path);

  const std::string& path() const { return path_; }
  const Provenance& provenance() const { return provenance_; }
  std::optional<Observation> answer_to(const Sample& sample) const;

 private:
  std::string path_;
  Provenance provenance_;
  std::unordered_map<std::string, std::string> lines_;  ///< by the sample's digest
};

}  // namespace fakecheck
