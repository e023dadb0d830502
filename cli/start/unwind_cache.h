// Makes exceptions cheaper in this process. One sample in five is invalid on purpose, and both sides throw on it.
#pragma once

namespace fakecheck::cli {

/// From now on, the unwinder remembers where it found the description of each frame of the code that is loaded by now.
/// That code must stay loaded. Call it once, before any thread starts.
void cache_frames_of_loaded_code();

}  // namespace fakecheck::cli
