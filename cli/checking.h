// Checks the selected overloads, and gathers their results.
#pragma once

#include "cli/setup.h"
#include "expectations/list.h"

namespace fakecheck::cli {

enum class Shrink : uint8_t { kNothing, kUnexpected, kAll };

/// Runs the selection, but for what `list` says never to run, with a progress bar. The results have no findings yet.
/// With --compile its causes get their consequences.
/// If the run is stopped or breaks down, `unfinished` gets what there is, and then this throws.
Results check_selection(
    const Setup& setup, const List& list, Shrink shrink,
    const std::function<void(Results&)>& unfinished = [](Results&) {});

}  // namespace fakecheck::cli
