// The commands `samples` and `kit`.
#include <fmt/format.h>

#include <algorithm>

#include "cli/output.h"
#include "cli/setup.h"
#include "cli/start/places.h"
#include "samples/codec.h"
#include "support/bad_input.h"
#include "support/files.h"

namespace fakecheck::cli {
namespace {

/// Calls `take` with the lines of each overload's samples, in the overloads' order.
void generate(Flags flags, const std::function<void(const std::string&)>& take) {
  // A worker answers with one line, so it separates the samples by a character that JSON never holds bare.
  constexpr char kSeparator = '\t';
  flags.subject = "real";  // samples need no other, so Python's torch will do where there is no LibTorch
  const Setup setup(flags);
  const Sampling sampling = setup.sampling();
  const auto lines_of = [&](const Schema& schema, Judge& judge, const Task& task) {
    std::string lines;
    Sampler sampler(schema, setup.schemas(), sampling, judge.real(), judge.host());
    for (const Dtype dtype : sampler.dtypes()) {
      sampler.each(dtype, [&](const Drawn& drawn) {
        task.heartbeat();
        if (!drawn.is_undefined) lines += encode(drawn.sample) + kSeparator;
      });
    }
    return lines;
  };
  std::map<size_t, std::string> early;
  size_t next = 0;
  for_each_op(setup.selected_ops(), setup.subjects().pool(), setup.judges(), lines_of,
              [&](size_t index, const std::string& lines) {
                std::ranges::replace(early[index] = lines, kSeparator, '\n');
                for (; early.contains(next); early.erase(next++)) take(early[next]);
              });
}

}  // namespace

ExitCode samples(const Flags& flags) {
  generate(flags, print);
  return kPassed;
}

ExitCode kit(const Flags& given) {
  // Few enough for a GPU to answer in minutes, and enough for some to be invalid or on two devices.
  constexpr int64_t kSamples = 6;
  if (given.file == "-") throw BadInput("a kit is a program, so it needs a file's name, such as kit.pyz");
  require_writable(given.file);
  Flags flags = given;
  flags.device = "cuda";
  flags.dry = true;
  flags.samples = given.samples.value_or(kSamples);
  std::string lines;
  generate(flags, [&](const std::string& more) { lines += more; });
  if (lines.empty()) throw BadInput("the selection has no samples");
  feed_script(interpreter(flags), {resource("python/fakecheck/make_kit.py"), flags.file}, lines);
  print(fmt::format("{0} holds {1} samples in {2:.1f} MB. On the machine with the GPU: python {0} gpu.jsonl\n",
                    flags.file, std::ranges::count(lines, '\n'),
                    static_cast<double>(std::filesystem::file_size(flags.file)) / 1e6));
  return kPassed;
}

}  // namespace fakecheck::cli
