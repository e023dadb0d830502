#include "expectations/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

#include "expectations/words.h"
#include "results/names.h"
#include "support/bad_input.h"
#include "support/files.h"
#include "support/nearest.h"

namespace fakecheck {
namespace {

constexpr std::string_view kMark = "# fakecheck:";

template <typename Number>
Number number_in(const std::string& word, std::string_view digits, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || number < least || number > most)
    throw BadInput(fmt::format("expected a number from {} to {} in the header's '{}'", least, most, word));
  return number;
}

Header from_words(std::string_view text) {
  Header header;
  for (const std::string& word : split(text.substr(0, text.find('#')))) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(key.size() + 1, word.size()));
    if (word == "dry") header.dry = true;
    if (word == "valid-only") header.valid_only = true;
    if (key == word) continue;
    if (key == "generator") header.generator = number_in(word, value, 1, 1000);
    if (key == "seed") header.seed = number_in<uint64_t>(word, value, 0, UINT64_MAX);
    if (key == "samples") header.samples = number_in<int64_t>(word, value, 1, 1'000'000'000);
    if (key == "gpu") header.gpu = value;
    if (key == "strides") header.exact_strides = value == "exact";
    if (key == "ignore") header.ignored.insert(kind_named(value));
    if (key == "subject") header.subject = value;
    if (key == "device") header.device = value;
    if (key == "mode") header.mode = value;
  }
  return header;
}

/// Whether a file that is named as a shipped list is, or after its subject alone, is for another run.
bool is_named_for_another(const std::string& name, const Header& run) {
  constexpr std::array kSubjects{"fake", "meta", "python", "python-meta", "python-cpp"};
  constexpr std::array kDevices{"cpu", "cuda", "xpu", "mps"};
  const std::string stem = std::filesystem::path(name).stem();
  std::string spaced = stem;
  std::ranges::replace(spaced, '.', ' ');
  const std::vector<std::string> words = split(spaced);
  if (words.empty() || std::ranges::count(kSubjects, words[0]) == 0) return false;
  const bool has_device =
      words.size() > 1 && (words[1] == run.device || std::ranges::any_of(kDevices, [&](const char* device) {
                             return words[1].starts_with(device);
                           }));
  return has_device ? stem != run.list_name() : words[0] != run.subject;
}

}  // namespace

Header Header::of(const RunInfo& run) {
  Header header = from_words(run.settings);
  header.subject = run.subject;
  header.device = run.device;
  header.mode = run.mode;
  return header;
}

std::optional<Header> Header::in(std::string_view line) {
  const std::string plain = with_plain_spaces(line);
  if (!trimmed(plain).starts_with(kMark)) return std::nullopt;
  return from_words(trimmed(plain).substr(kMark.size()));
}

std::string Header::settings() const {
  std::string text;
  if (generator) text += fmt::format(" generator={}", *generator);
  if (seed) text += fmt::format(" seed={}", *seed);
  if (samples) text += fmt::format(" samples={}", *samples);
  if (dry) text += " dry";
  if (!gpu.empty()) text += " gpu=" + gpu;
  if (exact_strides) text += " strides=exact";
  for (const Kind kind : ignored) text += fmt::format(" ignore={}", name_of(kind));
  if (valid_only) text += " valid-only";
  return std::string(trimmed(text));
}

std::string Header::line() const {
  return fmt::format("{} {} subject={} device={}{}", kMark, settings(), subject, device,
                     mode.empty() ? "" : " mode=" + mode);
}

std::string Header::list_name() const {
  return RunInfo{.subject = subject, .device = device, .mode = mode, .dry = dry, .gpu = gpu}.list_name();
}

bool Header::draws_as(const Header& other) const {
  const auto agree = [](const auto& a, const auto& b) { return !a || !b || a == b; };
  return agree(generator, other.generator) && agree(seed, other.seed) && agree(samples, other.samples);
}

bool Header::checks_all_of(const Header& other) const {
  return (exact_strides || !other.exact_strides) && (!valid_only || other.valid_only) &&
         std::ranges::includes(other.ignored, ignored);
}

void require_same_target(const std::string& name, const std::optional<Header>& header, const Header& run) {
  if (!header) return;
  if (header->dry != run.dry)
    throw BadInput(fmt::format("{} is {}, and this run is {}. Keep a list for each", name,
                               run.dry ? "not a dry run's list" : "a dry run's list", run.dry ? "dry" : "not dry"));
  Header listed = *header;
  if (listed.device.empty()) listed.device = run.device;
  if (!listed.subject.empty() && listed.list_name() != run.list_name())
    throw BadInput(
        fmt::format("{} is a list for {}, and this run is {}. Check the subject, the device and the mode, or "
                    "keep a list for each",
                    name, listed.list_name(), run.list_name()));
}

void require_prunable(const std::string& name, const std::optional<Header>& header, const Header& run) {
  if (header && !header->counts_as(run))
    throw BadInput(fmt::format("{} was made with '{}', so a run with '{}' can't tell which lines to prune", name,
                               header->settings(), run.settings()));
  if ((!header || header->subject.empty()) && is_named_for_another(name, run))
    throw BadInput(
        fmt::format("by its name {} is not a list for {}, so it is not pruned. If it is, add 'subject={}' to "
                    "its header",
                    name, run.list_name(), run.subject));
}

void require_may_empty_selection(const std::string& name, const std::optional<Header>& header) {
  if (header && header->subject.empty())
    throw BadInput(
        fmt::format("{} would lose every selected line, and its header doesn't say which subject, device "
                    "and mode it is for. If this run's are right, use `regen` without --prune",
                    name));
}

}  // namespace fakecheck
