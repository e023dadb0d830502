#include <fmt/format.h>

#include "cli/setup.h"
#include "reports/escape.h"
#include "reports/terminal.h"
#include "samples/bad_input.h"
#include "samples/codec.h"
#include "samples/files.h"

namespace fakecheck::cli {

ExitCode replay(const Flags& flags) {
  const Setup setup(flags);
  const std::unique_ptr<Judge> judge = setup.judges()(/*careful=*/true);
  size_t samples = 0;
  size_t mismatched = 0;
  each_record_line(flags.file, [&](std::string_view line, size_t number) {
    const Record record = decode_record(line, std::to_string(number));
    const auto* sample = std::get_if<Sample>(&record);
    if (sample == nullptr) throw BadInput("this is a program; `replay` takes samples, and `observe` takes both");
    Failure outcome{*sample};
    outcome.verdict = judge->judge(outcome.sample);
    if (outcome.verdict.real.text.starts_with(kMalformed))
      throw BadInput(outcome.verdict.real.text.substr(kMalformed.size()));
    const std::optional<Kind> kind = outcome.verdict.mismatch;
    const std::string title = fmt::format("{} {} {{{}}}: {}", kind ? "FAIL" : "PASS", sample->op,
                                          name_of(sample->filed_dtype()), kind ? name_of(*kind) : "agrees");
    print(printable(title) + "\n" + explanation(outcome, "sample"));
    ++samples;
    mismatched += kind ? 1 : 0;
  });
  if (samples == 0) throw BadInput(flags.file + " holds no sample");
  print(fmt::format("{}: {} of {} samples mismatched\n", mismatched == 0 ? "PASSED" : "FAILED", mismatched, samples));
  return mismatched == 0 ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
