#include "harness/subjects/python_process.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <system_error>

#include "support/bad_input.h"

namespace fakecheck {
namespace {

/// Importing a debug build of torch from a cold disk takes minutes.
constexpr double kStartSeconds = 600;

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

/// `way` is `fork` or `alone`.
PythonServer start_worker(const std::string& way, const PythonOptions& options) {
  std::vector<std::string> words{options.interpreter, "-B", options.worker, way, options.subject, options.device};
  if (!options.null_driver.empty())
    words.insert(words.end(), {"--dry", options.null_driver, "--gpu", std::to_string(options.gpu)});
  for (const std::string& library : options.libraries) words.insert(words.end(), {"--load", library});
  for (const std::string& module : options.imports) words.insert(words.end(), {"--import", module});
  auto child = start_python(std::move(words));
  const Json reply = reply_of(*child, options.interpreter);
  return {std::move(child), reply.at("torch"), reply.at("started_cuda")};
}

/// The server kills a fork whose socket is shut, and reports any other death on that socket.
class Fork final : public Peer {
 public:
  explicit Fork(int socket) : channel_(socket) {}
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() override { stop(); }

  Channel& channel() override { return channel_; }
  pid_t pid() const override { return pid_; }
  void set_pid(pid_t pid) { pid_ = pid; }

  std::string stop() override {
    shutdown(channel_.descriptor(), SHUT_RDWR);
    // With no report, the server itself was killed.
    return channel_.closed() ? "SIGKILL" : std::string(Observation::kTimeout);
  }

 private:
  Channel channel_;
  pid_t pid_ = 0;
};

Json greet(Peer& python, const std::string& subject, const PythonOptions& options) {
  python.channel().send(dump({{"subject", subject}, {"device", options.device}}));
  return reply_of(python, options.interpreter);
}

std::unique_ptr<Peer> fork_of_server(const std::string& subject, const PythonOptions& options) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "can't start a worker");
  auto fork = std::make_unique<Fork>(ends[0]);
  {
    const Channel other_end(ends[1]);
    while (!options.server->child->channel().hand_over(other_end.descriptor()))
      *options.server = start_worker("fork", options);
  }
  fork->set_pid(greet(*fork, subject, options).at("pid"));
  return fork;
}

}  // namespace

Json reply_of(Peer& python, const std::string& interpreter) {
  const auto line = python.channel().receive(kStartSeconds);
  if (!line || !line->starts_with('{'))
    throw BadInput(fmt::format("{} ended ({}) before it could answer. FAKECHECK_VERBOSE=1 shows what it printed",
                               interpreter, line ? *line : python.stop()));
  Json reply = parse_json(*line);
  if (reply.contains("failed")) throw BadInput(fmt::format("{}: {}", interpreter, reply["failed"].get<std::string>()));
  return reply;
}

std::unique_ptr<Peer> connect_to_python(const std::string& subject, const PythonOptions& options) {
  PythonServer& server = *options.server;
  if (!server.child) server = start_worker("fork", options);
  if (options.device == "cpu" || (!options.null_driver.empty() && !server.started_cuda))
    return fork_of_server(subject, options);
  std::unique_ptr<Peer> alone = start_worker("alone", options).child;
  greet(*alone, subject, options);
  return alone;
}

void feed_script(const std::string& interpreter, const std::vector<std::string>& arguments, const std::string& lines) {
  std::vector<std::string> words{interpreter, "-B"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const std::unique_ptr<Child> child = start_python(std::move(words));
  child->channel().send(lines);
  reply_of(*child, interpreter);
}

}  // namespace fakecheck
