// Builds the parts of a JSON document.
#pragma once

#include <nlohmann/json.hpp>

#include "samples/codec.h"

namespace fakecheck {

template <typename Items, typename Convert>
Json array_of(const Items& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace fakecheck
