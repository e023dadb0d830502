#include "cli/python_commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <system_error>

#include "cli/start/places.h"
#include "cli/torch.h"

namespace fakecheck::cli {

bool is_python_command(std::span<char*> words) {
  return words.size() > 1 && (words[1] == std::string_view("check") || words[1] == std::string_view("suggest"));
}

ExitCode run_python_command(std::span<char*> words) {
  Flags flags;
  std::vector<const char*> argv{nullptr, "-m", "fakecheck"};
  for (size_t i = 1; i < words.size(); ++i) {
    const std::string_view word = words[i];
    if (word != "--python" && !word.starts_with("--python=")) {
      argv.push_back(words[i]);
      continue;
    }
    flags.python = word != "--python" ? word.substr(word.find('=') + 1) : ++i < words.size() ? words[i] : "";
    if (flags.python.empty()) {
      fmt::print(stderr, "fakecheck: --python needs the path of a Python\n");
      return kBadInput;
    }
  }
  const std::string python = interpreter(flags);
  argv.front() = python.c_str();
  argv.push_back(nullptr);

  std::string path = resource("python");
  if (const char* more = std::getenv("PYTHONPATH"); more != nullptr && *more != '\0') path.append(":").append(more);
  setenv("PYTHONPATH", path.c_str(), /*replace=*/1);
  setenv("FAKECHECK_BUILD", command_prefix().c_str(), /*replace=*/1);
  execvp(argv.front(), const_cast<char* const*>(argv.data()));
  fmt::print(stderr, "fakecheck: {}: {}. Name a Python that has torch with --python\n", python,
             std::generic_category().message(errno));
  return kBadInput;
}

}  // namespace fakecheck::cli
