// Whatever reads as a program can be written, and read again.
#include "samples/codec.h"
#include "tests/fuzz/target.h"

void fakecheck::fuzz(std::string_view input) {
  const Record record = decode_record(input, "1");
  const auto* program = std::get_if<Program>(&record);
  if (program == nullptr) return;
  storage_bytes_of(program->tensors);
  without_complaint(
      [&] { insist(std::get<Program>(decode_record(encode(*program), "1")).calls.size() == program->calls.size()); });
}
