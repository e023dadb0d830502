#include "cli/compiling.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "expectations/header.h"
#include "harness/run/per_cause.h"
#include "reports/progress.h"
#include "reports/repro.h"
#include "results/codec.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

/// Python gives up on each of a cause's programs sooner.
constexpr double kMostSeconds = 1800;

Json call_json(const Sample& sample, const Observation& real, const ReproOptions& options) {
  const PythonCall call = python_call(sample, options);
  std::vector<std::string> names;
  for (size_t i = 0; i < sample.tensors.size(); ++i) names.push_back(fmt::format("t{}", i));
  const bool is_sparse = std::ranges::any_of(real.outputs, [](const Output& output) {
    const auto* tensor = std::get_if<TensorInfo>(&output);
    return tensor != nullptr && tensor->layout != Layout::strided;
  });
  return {{"sample", to_json(sample)}, {"head", call.head}, {"body", call.body},
          {"function", call.function}, {"names", names},    {"sparse", is_sparse}};
}

class Compiler {
 public:
  Compiler(const Setup& setup, PythonOptions python)
      : python_(std::move(python)),
        options_{.subject = setup.flags().subject,
                 .device = setup.target().device,
                 .libraries = python_.libraries,
                 .imports = python_.imports,
                 .schemas = &setup.schemas()} {}

  Consequence operator()(const Failure& failure, const std::optional<Sample>& control) {
    const auto& [sample, verdict] = std::tie(failure.sample, failure.verdict);
    if (sample.backward || sample.has_unbacked_sizes() || !sample.resized.empty())
      return {.detail = "a fault of the backward, or at other or unbacked sizes, is not compiled"};
    Json request{{"call", call_json(sample, verdict.real, options_)},
                 {"kind", name_of(verdict.kinds().front())},
                 {"error", verdict.subject.text},
                 {"cpp", options_.subject == "python-cpp"},
                 {"dry", !python_.null_driver.empty()}};
    if (control) request["control"] = call_json(*control, verdict.real, options_);
    if (!process_) process_ = connect_to_python(options_.subject, python_);
    process_->channel().send(dump({{"compile", request}}));
    const std::optional<std::string> line = process_->channel().receive(kMostSeconds);
    if (!line || !line->starts_with('{')) {
      process_.reset();
      return {.detail = "the experiment's process " + line.value_or("hung")};
    }
    Consequence consequence = consequence_from(parse_json(*line));
    consequence.repro.insert(consequence.repro.find('\n') + 1, python_call(sample, options_).extensions);
    return consequence;
  }

 private:
  PythonOptions python_;
  ReproOptions options_;
  std::shared_ptr<Peer> process_;
};

}  // namespace

void require_compilable(const std::string& subject) {
  if (subject != "python" && subject != "python-cpp")
    throw BadInput(fmt::format("--compile needs the subject python or python-cpp, not {}", subject));
}

Flags flags_of_run(Flags flags, const RunInfo& run) {
  require_compilable(run.subject);
  if (run.dry) throw BadInput("the results are of a dry run, so give --compile to `run` itself");
  const Header header = Header::of(run);
  flags.subject = run.subject;
  flags.device = run.device;
  flags.generator = header.generator;
  flags.seed = header.seed.value_or(0);
  flags.samples = header.samples;
  flags.symbolic = run.mode.starts_with("symbolic");
  return flags;
}

void compile_causes(const Setup& setup, Results& results, const PoolOptions& workers) {
  if (setup.torch().version() != results.run.torch_version)
    throw BadInput(fmt::format("the results are of torch {}, and this Python has {}. Name theirs with --python",
                               results.run.torch_version, setup.torch().version()));
  for (const OpResult& op : results.ops) {
    if (!op.failures.empty() && !setup.schemas().contains(op.op))
      throw BadInput(fmt::format("there is no op {}. Give the --import and --load of the run", op.op));
  }
  Progress progress(count_untried(results), "causes");
  add_consequences(results, {setup.schemas(), setup.sampling()}, workers, setup.judges(),
                   Compiler(setup, setup.torch().python().value_or(PythonOptions())),
                   [&](const std::string& op) { progress.advance(op); });
}

}  // namespace fakecheck::cli
