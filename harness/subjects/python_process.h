// The Python processes of a run. One imports torch, and the others are forks of it.
#pragma once

#include <memory>
#include <vector>

#include "harness/process/child.h"
#include "samples/codec.h"

namespace fakecheck {

/// The process that has imported torch. It starts at the first use, and the forks of this process share it.
struct PythonServer {
  std::unique_ptr<Child> child;
  std::string version;
  bool started_cuda = false;
};

struct PythonOptions {
  std::string interpreter;
  std::string worker;  ///< the path of worker.py
  std::string device = "cpu";
  std::vector<std::string> libraries;
  std::vector<std::string> imports;
  double timeout_seconds = 20;
  std::string null_driver;       ///< its folder, for a dry run
  int gpu = 0;                   ///< as in SubjectOptions
  std::string subject = "real";  ///< the one that the server gets ready
  /// Copies share it, so they may differ in the device alone.
  std::shared_ptr<PythonServer> server = std::make_shared<PythonServer>();
};

/// A process that is ready for requests to this subject. Throws BadInput with the cause if the interpreter, its torch,
/// a library or an import fails.
std::unique_ptr<Peer> connect_to_python(const std::string& subject, const PythonOptions& options);

/// The next line of a process that may still be starting. Throws BadInput if it has died, or says that it failed.
Json reply_of(Peer& python, const std::string& interpreter);

/// Runs a script that reads `lines` and then an empty one on its channel. Throws BadInput if it replies that it failed.
void feed_script(const std::string& interpreter, const std::vector<std::string>& arguments, const std::string& lines);

}  // namespace fakecheck
