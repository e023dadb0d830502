// Tells a Meta kernel that can't answer from one that rejects the call. Internal.
#pragma once

#include "fake/refusal.h"

namespace fakecheck::fake {

/// LibTorch has no types for some errors, so their texts must tell.
bool mentions(const std::exception& error, std::initializer_list<std::string_view> signs);

/// Why `error`, from a call on meta tensors, says nothing about the call's validity, if that is so.
std::optional<Refusal::Reason> meta_refusal_in(const std::exception& error);

}  // namespace fakecheck::fake
