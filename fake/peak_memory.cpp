#include "fake/peak_memory.h"

#include <fmt/format.h>

#include <array>

namespace fakecheck::fake {
namespace {

std::string bytes_text(int64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::string scaled;
  auto amount = static_cast<double>(bytes);
  for (size_t unit = 0; amount >= 1024; ++unit) scaled = fmt::format(" ({:.1f} {})", amount /= 1024, kUnits.at(unit));
  return fmt::format("{} bytes{}", bytes, scaled);
}

}  // namespace

std::string PeakMemory::str() const {
  std::string text = fmt::format("peak memory: {}{}\n  on {}{}{}\n", is_complete ? "" : "at least ", bytes_text(bytes),
                                 device.str(), op.empty() ? "" : ", in ", op);
  for (const auto& [name, part] : {std::pair("parameters", parameters), std::pair("gradients", gradients),
                                   std::pair("optimizer state", optimizer_state), std::pair("activations", activations),
                                   std::pair("temporaries", temporaries)}) {
    if (part > 0) text += fmt::format("  {:16} {}\n", name, bytes_text(part));
  }
  return text + "  left out: what kernels allocate for themselves" +
         (device.is_cuda() ? ", libraries' workspaces, the CUDA context and fragmentation\n" : "\n");
}

}  // namespace fakecheck::fake
