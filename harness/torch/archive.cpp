// Takes the graph out of a `.pt2` archive, which is a zip file.
#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>

#include <sstream>

#include "harness/propagation.h"
#include "samples/bad_input.h"
#include "samples/limits.h"

namespace fakecheck {
namespace {

template <typename Source>
std::string graph_in(const Source& source) try {
  caffe2::serialize::PyTorchStreamReader reader(source);
  std::vector<std::string> models = reader.getAllRecords();
  std::erase_if(models,
                [](const std::string& name) { return !name.starts_with("models/") || !name.ends_with(".json"); });
  if (models.empty())
    throw BadInput("the archive holds no exported program (models/*.json). Make one with torch.export.save");
  const std::string name = std::ranges::count(models, "models/model.json") > 0 ? "models/model.json" : models.front();
  const size_t bytes = reader.getRecordSize(name);
  if (bytes > limits::kArchiveBytes)
    throw BadInput(fmt::format("{} is over the limit on unpacked archive size, {} bytes", name, limits::kArchiveBytes));
  std::string text(bytes, '\0');
  reader.getRecord(name, text.data(), bytes);
  return text;
} catch (const c10::Error& error) {
  const std::string_view message = error.what_without_backtrace();
  throw BadInput(fmt::format("the archive is damaged, or is no .pt2 file: {}",
                             message.substr(0, std::min(message.find('\n'), message.find(". This is")))));
}

}  // namespace

std::string exported_json(std::string_view archive) {
  std::istringstream stream{std::string(archive)};
  return graph_in<std::istream*>(&stream);
}

std::string exported_json_in(const std::string& path) { return graph_in(path); }

}  // namespace fakecheck
