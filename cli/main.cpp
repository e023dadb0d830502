// Parses the command line, and turns errors into exit codes.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "cli/flags.h"
#include "cli/start/libtorch.h"
#include "cli/version.h"
#include "support/bad_input.h"

namespace fakecheck::cli {
namespace {

constexpr std::array<std::string_view, 6> kSubjects{"fake", "meta", "python", "python-meta", "python-cpp", "real"};

using Group = void (*)(CLI::App&, Flags&);

/// An option that may be repeated, and takes one value each time.
CLI::Option* repeatable(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                        const std::string& value_name, const std::string& help) {
  return app.add_option(name, values, help)->type_name(value_name)->allow_extra_args(false);
}

void ops(CLI::App& app, Flags& flags) {
  repeatable(app, "--op", flags.ops, "GLOB",
             "Overloads, such as add.Tensor or 'aten::conv*'; @FILE reads them (default: all of aten)");
}

void selection(CLI::App& app, Flags& flags) {
  ops(app, flags);
  app.add_option("--changed", flags.changed,
                 "Only the ops whose kernels a git diff of PyTorch changes, or that are in a list of its files")
      ->type_name("FILE");
  repeatable(app, "--dtype", flags.dtypes, "LIST", "Dtypes, such as f32,bf16 (default: all)")->delimiter(',');
  repeatable(app, "--examples", flags.examples, "FILE", "Valid calls to vary, for ops whose schema is not enough");
  app.add_option("--seed", flags.seed, "The seed of the samples (default: as in the list, or 0)")
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_option("--samples", flags.samples, "Samples for each overload and dtype (default: as in the list, or 20)")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
}

void gpu(CLI::App& app, Flags& flags) {
  app.add_option("--gpu", flags.gpu, "The GPU to assume (default: kernels chosen as on sm80, and any may take a call)")
      ->check(CLI::IsMember({"sm80", "sm90", "sm100"}));
}

void device(CLI::App& app, Flags& flags) {
  app.add_option("--device", flags.device, "The device of the tensors (default: cpu)");
  app.add_flag("--dry", flags.dry, "With --device cuda: run the kernels' host code on a null driver, with no GPU");
}

void extensions(CLI::App& app, Flags& flags) {
  repeatable(app, "--load", flags.load, "LIB.so", "A library of ops, rules or entries to load first");
  repeatable(app, "--import", flags.imports, "MODULE",
             "A Python module or file to import first; makes python the default subject");
  app.add_option("--python", flags.python, "The Python whose torch the Python subjects use")->type_name("PATH");
}

void kernels(CLI::App& app, Flags& flags) {
  device(app, flags);
  gpu(app, flags);
  extensions(app, flags);
  app.add_option("--timeout", flags.timeout, "Seconds after which a sample counts as a hang (default: 20)")
      ->check(CLI::Range(0.001, 1e6).description(""));
}

void symbolic(CLI::App& app, Flags& flags) {
  app.add_flag("--symbolic", flags.symbolic, "Make every size a symbol, and compare at other sizes too");
}

void subject(CLI::App& app, Flags& flags) {
  app.add_option("--subject", flags.subject, "What answers the samples (default: fake)")
      ->check(CLI::IsMember(std::vector<std::string>(kSubjects.begin(), kSubjects.end())));
  symbolic(app, flags);
  kernels(app, flags);
}

void narrowing(CLI::App& app, Flags& flags) {
  app.add_flag("--valid-only", flags.valid_only, "Compare only on calls that the real kernel accepts");
  repeatable(app, "--ignore-kind", flags.ignored_kinds, "KIND", "A kind of mismatch that doesn't count")
      ->delimiter(',');
}

void checks(CLI::App& app, Flags& flags) {
  app.add_option("--strides", flags.strides, "Which strides count (default: significant)")
      ->check(CLI::IsMember({"significant", "exact"}));
  narrowing(app, flags);
  app.add_flag("--backward", flags.backward, "Compare the gradients' metadata too");
  app.add_flag("--trace", flags.trace, "Trace each sample, run the graph, and compare its values too");
}

void compile(CLI::App& app, Flags& flags) {
  app.add_flag("--compile", flags.compile, "Try each cause under torch.compile, and rank by what happens; slow");
}

void thorough(CLI::App& app, Flags& flags) {
  app.add_flag("--thorough", flags.thorough,
               "Also large sizes, symbols, settings, histories, short programs and gradients");
}

void list(CLI::App& app, Flags& flags) {
  CLI::Option* expect =
      app.add_option("--expect", flags.expect, "The expectation list (default: the one shipped for this subject)")
          ->type_name("FILE");
  app.add_flag("--no-expect", flags.no_expect, "Use no list: every mismatch fails")->excludes(expect);
}

void json(CLI::App& app, Flags& flags) {
  app.add_option("--json", flags.json, "Write the results as JSON")->type_name("FILE");
}

void failures(CLI::App& app, Flags& flags) {
  app.add_option("--failures", flags.failures, "Where to save failing samples; '' for nowhere (default: failures)")
      ->type_name("FOLDER");
}

void reports(CLI::App& app, Flags& flags) {
  json(app, flags);
  app.add_option("--junit", flags.junit, "Write the results as JUnit XML")->type_name("FILE");
  app.add_option("--html", flags.html, "Write the results as one HTML page")->type_name("FILE");
  app.add_option("--markdown", flags.markdown, "Write a summary that fits a CI job's")->type_name("FILE");
  failures(app, flags);
}

void jobs(CLI::App& app, Flags& flags) {
  app.add_option("--jobs,-j", flags.jobs, "Worker processes (default: one for each core)")
      ->check(CLI::Range(1, 1024).description(""));
}

void baseline(CLI::App& app, Flags& flags) {
  app.add_option("--baseline", flags.baseline, "Earlier results: say what is new, changed and fixed")
      ->type_name("OLD.json");
}

void shard(CLI::App& app, Flags& flags) {
  app.add_option("--shard", flags.shard, "Run only part I, from 1, of N")->type_name("I/N");
}

void reference(CLI::App& app, Flags& flags) {
  app.add_option("--reference", flags.reference, "Take the real answers from `samples | observe --subject real -`")
      ->type_name("FILE");
}

void results_files(CLI::App& app, Flags& flags) {
  app.add_option("RESULTS", flags.results, "The JSON of a run, or of each of its shards")->required();
}

void diff_flags(CLI::App& app, Flags& flags) {
  app.add_option("SIDES", flags.sides,
                 "Before and after: each a subject or the path of a Python, such as 'python --import patch.py', or a "
                 "results file")
      ->required()
      ->expected(2);
  json(app, flags);
  app.add_option("--markdown", flags.markdown, "Write a summary that fits a CI job's")->type_name("FILE");
  failures(app, flags);
}

void regen_flags(CLI::App& app, Flags& flags) {
  app.add_option("--from", flags.results, "Run nothing, and use the JSON of a run or of each of its shards")
      ->type_name("RESULTS.json");
  app.add_flag("--check", flags.check, "Write nothing, and exit 1 if the list would change");
  app.add_flag("--prune", flags.prune, "Only remove and narrow lines");
  app.add_flag("--audit", flags.audit, "Rewrite the list of known audit findings");
}

void since(CLI::App& app, Flags& flags) {
  app.add_option("--since", flags.since, "Report only what is new or changed since this audit's JSON")
      ->type_name("FILE");
}

void emit(CLI::App& app, Flags& flags) {
  app.add_option("--emit", flags.emit, "Print a standalone program for each sample")
      ->check(CLI::IsMember({"python", "cpp"}));
}

void sample_file(CLI::App& app, Flags& flags) {
  app.add_option("FILE", flags.file, "JSON Lines; - is standard input")->required();
}

void propagation(CLI::App& app, Flags& flags) {
  app.add_option("FILE", flags.file, "A program as JSON Lines, or a .pt2 archive")->required();
  app.add_option("--device", flags.device, "Put the CPU's and the meta tensors on this device, which need not exist");
  gpu(app, flags);
  repeatable(app, "--dynamic", flags.dynamic, "INPUT:DIM[=SIZE]",
             "Make a dimension symbolic, at its own size or another; INPUT is a position or a name. `archive` takes "
             "those that it declares");
  app.add_option("--train", flags.train, "Give the peak memory of a training step with this optimizer")
      ->check(CLI::IsMember({"sgd", "momentum", "adamw"}));
  app.add_option("--fit", flags.fit, "Find the largest size of the first dynamic dimension that fits, such as in 80GiB")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("MEMORY");
  repeatable(app, "--load", flags.load, "LIB.so", "A library of ops or rules to load first");
  repeatable(app, "--import", flags.imports, "MODULE", "A Python module or file that defines ops");
  app.add_option("--python", flags.python, "The Python that imports it")->type_name("PATH");
  app.add_option("--repeat", flags.repeat, "Run it this many times, each in a new mode")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  app.add_flag("--stats", flags.stats, "End with a line of JSON that counts the nodes and calls");
}

void kit_file(CLI::App& app, Flags& flags) {
  app.add_option("FILE", flags.file, "The kit to write, such as kit.pyz")->required();
}

void confirm_flags(CLI::App& app, Flags& flags) {
  app.add_option("RECORDING", flags.reference, "What the kit wrote")->required();
  app.add_option("--python", flags.python, "A Python with a CUDA build of the recording's torch (default: fetch one)")
      ->type_name("PATH");
  failures(app, flags);
}

void facts_flags(CLI::App& app, Flags& flags) {
  ops(app, flags);
  device(app, flags);
  app.add_option("--samples", flags.samples, "Samples for each overload and dtype (default: 300)")
      ->check(CLI::Range(1, 1'000'000'000).description(""));
  app.add_flag("--check", flags.check, "Write nothing, and exit 1 if the table would change");
}

void hidden(CLI::App& app, Flags& /*flags*/) { app.group(""); }

struct Command {
  const char* name;
  const char* help;
  ExitCode (*function)(const Flags&);
  std::vector<Group> groups;
};

std::vector<Command> commands() {
  return {
      {"run",
       "Compare a subject with the real kernels, and apply its list",
       run,
       {selection, subject, checks, thorough, compile, list, reports, baseline, jobs, shard, reference}},
      {"regen",
       "Rewrite the list so that the selection passes",
       regen,
       {selection, subject, checks, thorough, list, jobs, reference, regen_flags}},
      {"report",
       "Merge results, and report on them",
       report,
       {results_files, reports, baseline, narrowing, compile, extensions, jobs}},
      {"diff",
       "Say what broke and what was fixed between two subjects, two torches or two results files",
       diff,
       {diff_flags, selection, kernels, symbolic, checks, thorough, jobs, shard}},
      {"audit",
       "Decide by experiment which ops rest on data, and check their tags",
       audit,
       {selection, subject, list, reports, since, jobs}},
      {"coverage",
       "Say how each overload is answered, and what its samples cover",
       coverage,
       {selection, subject, json, jobs}},
      {"samples", "Print the generated samples as JSON Lines", samples, {selection, thorough, kernels, jobs}},
      {"observe", "Print a subject's answer to each sample or program in a file", observe, {subject, sample_file}},
      {"replay",
       "Compare on the samples in a file, and explain",
       replay,
       {subject, checks, thorough, emit, sample_file}},
      {"propagate", "Print the metadata of each node of a program or a .pt2 archive", propagate, {propagation}},
      {"kit",
       "Write a program that records a GPU's answers, with Python and torch alone",
       kit,
       {selection, kit_file, jobs}},
      {"confirm",
       "Hold a kit's recording against our rules, and against a dry run",
       confirm,
       {ops, confirm_flags, jobs}},
      {"facts", "Write the table of what the real kernels take, for the next build", facts, {facts_flags, jobs}},
      {"engine", "Answer the requests of the Python package", engine, {hidden}},
  };
}

int parse_and_run(int argc, char** argv) {
  CLI::App app("Checks fake and meta kernels against PyTorch's real ones.", "fakecheck");
  const std::string torch = built_with_torch().empty() ? "without LibTorch" : "LibTorch " + built_with_torch();
  app.set_version_flag("--version", "fakecheck " + std::string(kVersion) + " (" + torch + ")");
  app.footer("Exit codes: 0 the gate passes, 1 it fails, 2 bad usage or input, 3 the run could not be completed.");
  app.require_subcommand(0, 1);
  // For the help alone: run_python_command has taken these.
  app.add_subcommand("check", "Check custom ops in Python, as fakecheck.check does");
  app.add_subcommand("suggest", "Write a fake kernel for an op, as fakecheck.suggest does");
  Flags flags;
  const std::vector<Command> all = commands();
  for (const Command& command : all) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.help);
    for (const Group group : command.groups) group(*subcommand, flags);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kPassed : kBadInput;
  }
  for (const Command& command : all) {
    if (!app.got_subcommand(command.name)) continue;
    for (const CLI::Option* option : app.get_subcommand(command.name)->get_options()) {
      if (option->empty()) continue;
      flags.given.insert(option->get_name());
      // Most likely a shell variable was not set.
      if (option->get_name() != "--failures" && std::ranges::count(option->results(), "") > 0)
        throw BadInput(option->get_name() + " has an empty value");
    }
    const bool wants_python = !flags.imports.empty() || !flags.python.empty();
    if (wants_python && command.function != confirm && !flags.given.contains("--subject")) flags.subject = "python";
    return command.function(flags);
  }
  std::cerr << app.help();
  return kBadInput;
}

}  // namespace

Flags flags_of_side(const Flags& shared, const std::string& side) {
  Flags own;
  std::string first = side;
  if (!std::filesystem::is_regular_file(side)) {
    CLI::App app;
    app.add_option("SUBJECT", first)->required();
    extensions(app, own);
    try {
      app.parse(side, /*program_name_included=*/false);
    } catch (const CLI::ParseError& error) {
      throw BadInput("in the side '" + side + "': " + error.what());
    }
  }
  const bool is_subject = std::ranges::count(kSubjects, first) > 0;
  if (!is_subject && !std::filesystem::is_regular_file(first))
    throw BadInput("the side '" + first + "' is neither a subject, nor the path of a Python or of a results file");
  Flags flags = shared;
  flags.subject = is_subject ? first : "python";
  flags.python = !is_subject          ? std::filesystem::absolute(first).string()
                 : own.python.empty() ? shared.python
                                      : own.python;
  flags.load.insert(flags.load.end(), own.load.begin(), own.load.end());
  flags.imports.insert(flags.imports.end(), own.imports.begin(), own.imports.end());
  return flags;
}

int run_command(int argc, char** argv) {
  // A write past the limit on file size then fails as on a full disk, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return parse_and_run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "fakecheck: " << error.what() << '\n';
    return dynamic_cast<const BadInput*>(&error) != nullptr ? kBadInput : kIncomplete;
  }
}

}  // namespace fakecheck::cli
