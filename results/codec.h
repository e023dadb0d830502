// The result of an overload as JSON. Decoding throws BadInput.
#pragma once

#include "results/changes.h"
#include "samples/codec.h"

namespace fakecheck {

Json to_json(const Place& place);
Place place_from(const Json& json);
Json to_json(const Consequence& consequence);
Consequence consequence_from(const Json& json);
Json to_json(const Failure& failure);
Failure failure_from(const Json& json);
Json to_json(const OpResult& result);
OpResult op_result_from(const Json& json);
Json to_json(const Change& change);
Change change_from(const Json& json);
Kind kind_from(const Json& json);

}  // namespace fakecheck
