// The command line, parsed, and the subcommands that take it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fakecheck::cli {

/// docs/commands.md explains each.
struct Flags {
  std::vector<std::string> ops;
  std::string changed;
  std::vector<std::string> dtypes;
  uint64_t seed = 0;
  std::optional<int64_t> samples;
  std::vector<std::string> examples;

  std::string subject = "fake";
  std::string device = "cpu";
  bool dry = false;
  std::string gpu;
  std::vector<std::string> load;
  std::vector<std::string> imports;
  std::string python;

  std::string strides = "significant";
  std::vector<std::string> ignored_kinds;
  bool valid_only = false;
  bool backward = false;
  bool symbolic = false;
  bool trace = false;
  bool thorough = false;
  bool compile = false;
  std::vector<std::string> sides;  ///< of `diff`

  std::string expect;
  bool no_expect = false;

  std::string json;
  std::string junit;
  std::string html;
  std::string markdown;
  std::string baseline;
  std::string failures = "failures";

  std::optional<size_t> jobs;
  double timeout = 20;
  std::string shard;
  std::string reference;
  std::vector<std::string> results;
  bool any_torch = false;        ///< the reference may be from another version
  std::optional<int> generator;  ///< that of the list, where it names one

  bool check = false;
  bool prune = false;
  bool audit = false;
  std::string since;
  std::string emit;

  std::string file;
  std::vector<std::string> dynamic;
  std::string train;
  std::optional<int64_t> fit;
  int64_t repeat = 1;
  bool stats = false;

  std::set<std::string> given;  ///< the options that are on the command line, such as `--seed`
};

enum ExitCode : uint8_t { kPassed = 0, kFailed = 1, kBadInput = 2, kIncomplete = 3 };

ExitCode run(const Flags& flags);
ExitCode regen(const Flags& flags);
ExitCode audit(const Flags& flags);
ExitCode regen_audit(const Flags& flags);
ExitCode samples(const Flags& flags);
ExitCode observe(const Flags& flags);
ExitCode replay(const Flags& flags);
ExitCode coverage(const Flags& flags);
ExitCode propagate(const Flags& flags);
ExitCode report(const Flags& flags);
ExitCode diff(const Flags& flags);
ExitCode facts(const Flags& flags);
ExitCode kit(const Flags& flags);
ExitCode confirm(const Flags& flags);
ExitCode engine(const Flags& flags);

/// `shared`, with the subject and the options of one side of `diff`, such as `python --import patch.py`.
/// Throws BadInput.
Flags flags_of_side(const Flags& shared, const std::string& side);

/// Parses the command line, and runs the subcommand that it names.
int run_command(int argc, char** argv);

}  // namespace fakecheck::cli
