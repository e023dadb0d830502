#include "harness/conformance.h"

#include <fmt/format.h>

#include "harness/libtorch.h"
#include "harness/run/check.h"
#include "results/notation.h"
#include "support/bad_input.h"

namespace fakecheck {

std::string nonconformance(const std::string& glob, const ConformanceOptions& options) {
  if (options.subject != "fake" && options.subject != "meta")
    throw BadInput("the subject must be `fake` or `meta`, but is " + options.subject);
  const bool meta = options.subject == "meta";
  CompareOptions compare{.devices = !meta, .backward = options.backward};
  if (!options.dtype_errors) compare.ignored.push_back(Kind::kUnsupportedDtype);
  const Schemas schemas = dispatcher_schemas();
  compare.schemas = &schemas;
  const PoolOptions pool;
  const MakeJudge make_judge = [&](bool careful) {
    quieten_libtorch();  // in the worker, so the caller's process stays as it was
    const auto guarded = [&](std::shared_ptr<Subject> subject, bool isolate) -> std::shared_ptr<Subject> {
      return isolate ? isolated(std::move(subject), pool.timeout_seconds) : subject;
    };
    return std::make_unique<Judge>(
        Sides(guarded(real_subject(), careful), guarded(meta ? meta_subject() : fake_subject(), careful),
              guarded(real_subject(), true)),
        compare);
  };
  const Check check{schemas, {.seed = options.seed, .count = options.samples}};
  std::map<std::string, std::string> reports;
  check_ops(
      select_ops(schemas, {glob}), check, pool, make_judge, [&](const OpResult& result, const Unshrunk& /*none*/) {
        std::string& report = reports[result.op];
        if (!result.why_no_samples.empty())
          report += fmt::format("{}: no valid sample: {}\n", result.op, result.why_no_samples);
        if (result.subject_crashes() > 1)
          report += fmt::format("{}: {} crashes or hangs, on no one sample\n", result.op, result.subject_crashes());
        for (const Failure& failure : result.failures)
          report += fmt::format("{}: {}\n{}", result.op, name_of(*failure.verdict.mismatch), explanation(failure));
      });
  std::string all;
  for (const auto& [op, report] : reports) all += report;
  return all;
}

}  // namespace fakecheck
