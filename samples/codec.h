// Samples, programs and observations as JSON. Decoding throws BadInput.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

using Json = nlohmann::ordered_json;

/// The version of the sample, observation and results formats.
constexpr int kFormatVersion = 1;

/// One line of a sample file.
using Record = std::variant<Sample, Program>;

Json to_json(const Value& value);
Json to_json(const Sample& sample);
Json to_json(const Program& program);
Json to_json(const Observation& observation);

Record record_from(const Json& json, const std::string& default_id);
Value value_from(const Json& json);
Sample sample_from(const Json& json);
Observation observation_from(const Json& json);

/// Refuses by name a version above kFormatVersion.
void require_known_version(const Json& json);

/// Refuses nesting that would overflow the stack of a recursive reader.
Json parse_json(std::string_view text);
/// On one line. Bytes that are not UTF-8, as an error's text may hold, are replaced.
std::string dump(const Json& json);

// The same, for callers that have no other use for the JSON library.
std::string encode(const Sample& sample);
std::string encode(const Program& program);
std::string encode(const Observation& observation, const std::string& id);
Record decode_record(std::string_view line, const std::string& default_id);
/// A record, or several samples as `{"batch":[...]}`.
std::vector<Record> decode_request(std::string_view line);
Observation decode_observation(std::string_view line);

}  // namespace fakecheck
