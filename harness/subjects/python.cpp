#include "harness/subjects/python.h"

#include <nlohmann/json.hpp>

#include "harness/subjects/remote_subject.h"
#include "results/codec.h"
#include "support/bad_input.h"

namespace fakecheck {
namespace {

constexpr double kLearnSeconds = 120;

class PythonSubject final : public RemoteSubject {
 public:
  PythonSubject(std::string name, PythonOptions options)
      : RemoteSubject(options.timeout_seconds), name_(std::move(name)), options_(std::move(options)) {}

  std::string kernel_for(const Schema& schema) override {
    if (name_ == "real") return schema.has_kernel ? options_.device : schema.composite ? "composite" : "none";
    return schema.has_meta_kernel ? "meta" : schema.composite ? "composite" : "none";
  }

  bool is_slow() const override { return true; }

  std::optional<Account> account_of(const Failure& failure) override {
    if (name_ == "real") return std::nullopt;
    const Json request{{"sample", to_json(failure.sample)},
                       {"kind", name_of(failure.verdict.kinds().front())},
                       {"real", failure.verdict.real.text},
                       {"subject", to_json(failure.verdict.subject)}};
    const std::optional<std::string> line = ask_line(dump({{"place", request}}), timeout());
    if (!line) return std::nullopt;
    const Json reply = parse_json(*line);
    Account account{place_from(reply.at("place")), reply.contains("final")};
    if (reply.contains("wrapper")) account.wrapper = place_from(reply["wrapper"]);
    if (reply.contains("promoter")) account.promoter = place_from(reply["promoter"]);
    if (reply.contains("rejected")) account.rejected = parse_dtype(reply["rejected"].get<std::string>());
    for (const Json& inner : reply.value("inner", Json::array())) {
      try {
        account.inner.push_back(sample_from(inner));
      } catch (const BadInput&) {
        continue;  // it is over a limit of the format
      }
    }
    return account;
  }

  Observation reads_values(const Sample& sample) { return ask(R"({"reads":)" + encode(sample) + "}", 1).front(); }

 private:
  std::unique_ptr<Peer> start() override { return connect_to_python(name_, options_); }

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
  const std::unique_ptr<Peer> python = connect_to_python("real", options);
  python->channel().send(R"({"schemas":true})");
  PythonTorch torch{options.server->version};
  const Json reply = reply_of(*python, options.interpreter);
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
  return [options, child = std::shared_ptr<Peer>()](const std::string& op) mutable {
    if (!child) child = connect_to_python("real", options);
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

ChangedOps ops_changed_by(const std::string& change, const PythonOptions& options) {
  const std::unique_ptr<Peer> python = connect_to_python("real", options);
  python->channel().send(dump({{"changed", change}}));
  const Json reply = reply_of(*python, options.interpreter);
  return {reply.at("ops"), reply.at("none")};
}

std::unique_ptr<Subject> python_subject(const std::string& name, const PythonOptions& options) {
  return std::make_unique<PythonSubject>(name, options);
}

std::unique_ptr<Subject> python_value_read_detector(Subject& real) {
  return std::make_unique<PythonValueReadDetector>(dynamic_cast<PythonSubject&>(real));
}

}  // namespace fakecheck
