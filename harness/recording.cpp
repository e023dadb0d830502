#include "harness/recording.h"

#include "samples/files.h"
#include "samples/hash.h"
#include "samples/json_reading.h"

namespace fakecheck {

using namespace json_reading;

namespace {

std::string digest_of(const Sample& sample) { return fmt::format("{:016x}", stable_hash(encode(sample))); }

Provenance provenance_from(const Json& json) {
  Provenance provenance{text_from(member(json, "device")), text_from(member(json, "torch"))};
  read(json, "kernels", provenance.kernels, list_of(text_from));
  return provenance;
}

}  // namespace

bool is_generated(const Sample& sample) { return sample.id.starts_with(sample.op + "/"); }

std::string recorded_line(const Sample& sample, const Observation& answer, const Provenance* provenance) {
  Json keys{{"sample", digest_of(sample)}};
  if (provenance != nullptr) {
    keys["recorded"] = {{"device", provenance->device}, {"torch", provenance->torch_version}};
    if (!provenance->kernels.empty()) keys["recorded"]["kernels"] = provenance->kernels;
  }
  std::string line = encode(answer, sample.id);
  line.back() = ',';
  return line + dump(keys).substr(1);
}

Recording::Recording(const std::string& path) : path_(path) {
  each_record_line(path, [&](std::string_view line, size_t /*number*/) {
    const Json json = parse_json(line);
    require_known_version(json);
    if (const Json* recorded = find(json, "recorded")) {
      const Provenance provenance = provenance_from(*recorded);
      if (!lines_.empty() && provenance != provenance_)
        throw BadInput("this was recorded on another device or build than the lines before it");
      provenance_ = provenance;
    }
    const Json* digest = find(json, "sample");
    if (digest == nullptr || provenance_.device.empty())
      throw BadInput("this is not a recording. Make one with `fakecheck samples | fakecheck observe --subject real -`");
    observation_from(json);
    lines_.emplace(text_from(*digest), line);
  });
  if (lines_.empty()) throw BadInput(path + " holds no recorded answer");
}

std::optional<Observation> Recording::answer_to(const Sample& sample) const {
  const auto found = lines_.find(digest_of(sample));
  if (found == lines_.end()) return std::nullopt;
  return decode_observation(found->second);
}

}  // namespace fakecheck
