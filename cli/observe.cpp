#include <fmt/format.h>

#include "cli/setup.h"
#include "samples/codec.h"
#include "samples/files.h"

namespace fakecheck::cli {

ExitCode observe(const Flags& flags) {
  const Setup setup(flags, Setup::Cpu::kNative);
  const std::shared_ptr<Subject> subject = setup.subject(/*careful=*/true);
  const auto answer = Overloaded{
      [&](const Sample& sample) { print(encode(subject->observe(sample), sample.id) + "\n"); },
      [&](const Program& program) {
        size_t call = 0;
        subject->observe(program, [&](const Observation& observation) {
          print(encode(observation, fmt::format("{}/{}", program.id, call++)) + "\n");
        });
      },
  };
  each_record_line(flags.file, [&](std::string_view line, size_t number) {
    std::visit(answer, decode_record(line, std::to_string(number)));
  });
  return kPassed;
}

}  // namespace fakecheck::cli
