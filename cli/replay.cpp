#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/output.h"
#include "cli/setup.h"
#include "reports/escape.h"
#include "reports/repro.h"
#include "reports/terminal.h"
#include "results/notation.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

/// `outcomes` are about one call: a failure for each kind, or its only verdict.
std::string verdict_text(const std::vector<Failure>& outcomes) {
  const Sample& sample = outcomes.front().sample;
  const Verdict& verdict = outcomes.front().verdict;
  const std::string call = fmt::format("{} {{{}}}", sample.op, name_of(sample.filed_dtype()));
  if (!verdict.not_compared.empty())
    return printable(fmt::format("SKIP {}: not compared, as {}", call, verdict.not_compared)) + "\n";
  std::vector<std::string_view> kinds;
  std::string text = explanation(outcomes.front(), "sample");
  for (const Failure& each : outcomes) {
    if (each.verdict.mismatch) kinds.push_back(name_of(*each.verdict.mismatch));
    if (each.sample.backward != sample.backward) {
      if (const std::string more = explanation(each, "sample"); text.find(more) == std::string::npos) text += more;
    } else if (!each.verdict.note.empty() && text.find(printable(each.verdict.note)) == std::string::npos) {
      text += labelled("note", each.verdict.note);
    }
  }
  if (kinds.empty()) return printable(fmt::format("PASS {}: agrees", call)) + "\n" + text;
  return printable(fmt::format("FAIL {}: {}", call, fmt::join(kinds, ", "))) + "\n" + text;
}

/// A form feed separates the programs. Both languages take it for white space.
std::string program_text(const Flags& flags, const Failure& outcome, const Schemas& schemas, bool first) {
  const ReproOptions options{flags.subject, flags.device, flags.load, flags.imports, flags.strides == "exact",
                             &schemas};
  const Schema& schema = schemas.at(outcome.sample.op);
  return (first ? "" : "\f\n") +
         (flags.emit == "python" ? python_repro(outcome, schema, options) : cpp_repro(outcome, schema, options));
}

}  // namespace

ExitCode replay(const Flags& flags) {
  if (flags.emit == "python" && flags.subject == "fake")
    throw BadInput(
        "our fake tensors have no Python interface. Use --emit cpp, or name a Python subject with --subject");
  if (flags.emit == "cpp" && flags.subject.starts_with("python"))
    throw BadInput("C++ can't reach Python's kernels. Use --emit python");
  if (!flags.emit.empty() && flags.trace) throw BadInput("--emit has no program for --trace");
  const Setup setup(flags);
  const std::unique_ptr<Judge> judge = setup.judges()(/*careful=*/true);
  size_t samples = 0;
  size_t mismatched = 0;
  size_t not_compared = 0;
  setup.each_sample_in(flags.file, [&](const Sample& sample) {
    Failure outcome{sample};
    outcome.verdict = judge->judge(outcome.sample);
    if (outcome.verdict.real.text.starts_with(kMalformed))
      throw BadInput(outcome.verdict.real.text.substr(kMalformed.size()));
    if (flags.valid_only && !outcome.verdict.real.succeeded() && outcome.verdict.kinds().empty())
      outcome.verdict.not_compared = "the real kernel doesn't accept the call: " + outcome.verdict.real.text;
    std::vector<Failure> outcomes = failures_of(outcome.sample, outcome.verdict);
    ++samples;
    mismatched += outcomes.empty() ? 0 : 1;
    not_compared += outcome.verdict.not_compared.empty() ? 0 : 1;
    if (outcomes.empty()) outcomes.push_back(std::move(outcome));
    // A schema that lies explains the other kinds.
    std::ranges::stable_partition(outcomes, [](const Failure& each) { return each.verdict.mismatch == Kind::kSchema; });
    print(flags.emit.empty() ? verdict_text(outcomes)
                             : program_text(flags, outcomes.front(), setup.schemas(), samples == 1));
  });
  OpResult crashes{.op = flags.file};
  judge->take_crashes(crashes);
  const bool passes = mismatched == 0 && samples > not_compared && crashes.subject_crashes() < 2;
  const std::string summary =
      strays_text(crashes) + fmt::format("{}: {} of {} samples mismatched{}{}\n", passes ? "PASSED" : "FAILED",
                                         mismatched, samples - not_compared,
                                         not_compared > 0 ? fmt::format(", {} more not compared", not_compared) : "",
                                         flags.dry ? " (a dry run, on no GPU)" : "");
  if (flags.emit.empty()) {
    print(summary);
  } else {
    fmt::print(stderr, "{}", summary);
  }
  return passes ? kPassed : kFailed;
}

}  // namespace fakecheck::cli
