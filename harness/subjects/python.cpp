#include "harness/subjects/python.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <system_error>

#include "harness/subjects/remote_subject.h"
#include "samples/codec.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// Importing a debug build of torch from a cold disk takes minutes.
constexpr double kStartSeconds = 600;
constexpr double kLearnSeconds = 120;

struct Started {
  std::unique_ptr<Child> child;
  std::string version;
};

Json reply_of(Child& child, const std::string& interpreter) {
  const auto line = child.channel().receive(kStartSeconds);
  if (!line || !line->starts_with('{'))
    throw BadInput(fmt::format("{} ended ({}) before it could answer. FAKECHECK_VERBOSE=1 shows what it printed",
                               interpreter, line ? *line : child.stop()));
  Json reply = parse_json(*line);
  if (reply.contains("failed")) throw BadInput(fmt::format("{}: {}", interpreter, reply["failed"].get<std::string>()));
  return reply;
}

std::unique_ptr<Child> start_python(std::vector<std::string> words) {
  return std::make_unique<Child>([&](Channel& channel) {
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    execvp(argv.front(), argv.data());
    channel.send(
        dump({{"failed", std::generic_category().message(errno) + ". Name a Python that has torch with --python"}}));
  });
}

Started start_worker(const std::string& name, const PythonOptions& options) {
  std::vector<std::string> words{options.interpreter, "-B", options.worker, name, options.device};
  if (!options.null_driver.empty())
    words.insert(words.end(), {"--dry", options.null_driver, "--gpu", std::to_string(options.gpu)});
  for (const std::string& library : options.libraries) words.insert(words.end(), {"--load", library});
  for (const std::string& module : options.imports) words.insert(words.end(), {"--import", module});
  auto child = start_python(std::move(words));
  std::string version = reply_of(*child, options.interpreter).at("torch");
  return {std::move(child), std::move(version)};
}

class PythonSubject final : public RemoteSubject {
 public:
  PythonSubject(std::string name, PythonOptions options)
      : RemoteSubject(options.timeout_seconds), name_(std::move(name)), options_(std::move(options)) {}

  std::string kernel_for(const Schema& schema) override {
    if (name_ == "real") return schema.has_kernel ? options_.device : schema.composite ? "composite" : "none";
    return schema.has_meta_kernel ? "meta" : schema.composite ? "composite" : "none";
  }

  Observation reads_values(const Sample& sample) { return ask(R"({"reads":)" + encode(sample) + "}", 1).front(); }

 private:
  std::unique_ptr<Child> start() override { return start_worker(name_, options_).child; }

  std::string name_;
  PythonOptions options_;
};

class PythonValueReadDetector final : public Subject {
 public:
  explicit PythonValueReadDetector(PythonSubject& real) : real_(real) {}

  Observation observe(const Sample& sample) override { return real_.reads_values(sample); }

 private:
  PythonSubject& real_;
};

/// python/fakecheck/signatures.py writes it.
Parameter parameter_from(const Json& json) {
  using enum Parameter::Type;
  static const std::map<std::string, Parameter::Type> types{
      {"TensorType", kTensor},       {"IntType", kInt},
      {"SymIntType", kInt},          {"FloatType", kFloat},
      {"SymFloatType", kFloat},      {"BoolType", kBool},
      {"SymBoolType", kBool},        {"NumberType", kScalar},
      {"StringType", kString},       {"ScalarTypeType", kDtype},
      {"LayoutType", kLayout},       {"DeviceObjType", kDevice},
      {"MemoryFormatType", kFormat}, {"GeneratorType", kGenerator},
      {"AnyType", kString}};
  const auto type = types.find(json.at("type"));
  Parameter parameter{.name = json.value("name", ""),
                      .type = type != types.end() ? type->second : kOther,
                      .optional = json.contains("optional"),
                      .list = json.contains("list"),
                      .optional_items = json.contains("optional_items"),
                      .length = json.value("length", 0),
                      .keyword_only = json.contains("keyword_only"),
                      .out = json.contains("out"),
                      .written = json.contains("written"),
                      .aliased = json.contains("aliased")};
  if (json.contains("default")) parameter.default_value = value_from(json["default"]);
  return parameter;
}

}  // namespace

PythonTorch ask_python(const PythonOptions& options) {
  const Started worker = start_worker("real", options);
  worker.child->channel().send(R"({"schemas":true})");
  PythonTorch torch{worker.version};
  const Json reply = reply_of(*worker.child, options.interpreter);
  torch.build = reply.at("build");
  for (const Json& entry : reply.at("schemas")) {
    Schema schema{.name = entry.at("name"), .text = entry.at("schema")};
    for (const Json& parameter : entry.at("parameters")) schema.parameters.push_back(parameter_from(parameter));
    for (const Json& returned : entry.at("returns")) schema.returns.push_back(parameter_from(returned));
    schema.tags = entry.at("tags");
    schema.has_kernel = entry.at("kernel");
    schema.has_quantized_kernel = entry.at("quantized");
    schema.has_meta_kernel = entry.at("meta");
    schema.composite = entry.at("composite");
    schema.implicit = entry.at("implicit");
    torch.schemas.emplace(schema.name, schema);
  }
  return torch;
}

std::function<std::vector<Sample>(const std::string& op)> python_learner(const PythonOptions& options) {
  return [options, child = std::shared_ptr<Child>()](const std::string& op) mutable {
    if (!child) child = start_worker("real", options).child;
    child->channel().send(dump({{"learn", op}}));
    std::vector<Sample> examples;
    if (const auto line = child->channel().receive(kLearnSeconds); line && line->starts_with('{')) {
      const Json reply = parse_json(*line);
      for (const Json& example : reply.at("examples")) examples.push_back(sample_from(example));
    } else {
      child.reset();
    }
    return examples;
  };
}

void feed_script(const std::string& interpreter, const std::vector<std::string>& arguments, const std::string& lines) {
  std::vector<std::string> words{interpreter, "-B"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const std::unique_ptr<Child> child = start_python(std::move(words));
  child->channel().send(lines);
  reply_of(*child, interpreter);
}

std::unique_ptr<Subject> python_subject(const std::string& name, const PythonOptions& options) {
  return std::make_unique<PythonSubject>(name, options);
}

std::unique_ptr<Subject> python_value_read_detector(Subject& real) {
  return std::make_unique<PythonValueReadDetector>(dynamic_cast<PythonSubject&>(real));
}

}  // namespace fakecheck
