#include "reports/propagation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "results/notation.h"
#include "samples/codec.h"

namespace fakecheck {
namespace {

using Status = PropagatedNode::Status;

std::string node_text(const PropagatedNode& node) {
  if (node.status == Status::kAnswered || node.status == Status::kStoredResult)
    return printable(
               fmt::format("{}{}{}", node.call, node.outputs.empty() ? "" : ": ", fmt::join(node.outputs, ", "))) +
           "\n";
  if (node.status == Status::kOutOfMemory) return printable(node.call) + ": out of memory\n";
  if (node.status == Status::kStored)
    return printable(
               fmt::format("{}: unknown: {}, so its results are taken from the archive", node.call, node.reason)) +
           "\n";
  const char* label = node.status == Status::kGraphBreak ? "graph break"
                      : node.status == Status::kInvalid  ? "invalid"
                                                         : "skipped";
  std::string text = printable(fmt::format("{}: {}: {}", node.call, label, node.reason)) + "\n";
  for (const std::string& input : node.inputs) text += "  " + printable(input) + "\n";
  return text;
}

std::string comparison_text(const Propagated& report, const std::string& difference) {
  if (!difference.empty()) return "first node that differs: " + printable(difference);
  if (report.compared == 0) return "no node was compared with the archive's metadata";
  if (report.is_answered()) return "the answers agree with the archive's metadata";
  return fmt::format("only {} of {} nodes could be compared with the archive's metadata, and those match",
                     report.compared, report.node_count());
}

}  // namespace

std::string propagation_text(const Propagated& report) {
  std::string text;
  for (const std::string& input : report.inputs) text += "input " + printable(input) + "\n";
  for (const PropagatedNode& node : report.nodes) text += node_text(node);
  if (report.guards.empty()) text += "no guards\n";
  for (size_t i = 0; i < report.guards.size(); ++i)
    text += fmt::format("guard {}\n  from {}\n", printable(report.guards[i]), printable(report.guard_nodes.at(i)));
  for (const std::string& assertion : report.assertions) text += "assert " + printable(assertion) + "\n";
  text += report.memory;
  if (!report.fit.empty()) text += printable(report.fit) + "\n";
  if (report.difference) text += comparison_text(report, *report.difference) + "\n";
  const char* outcome = report.passes() ? "PASSED" : report.ran_out_of_memory() ? "INCOMPLETE" : "FAILED";
  text += fmt::format("{}: {} of {} nodes answered", outcome, report.count(Status::kAnswered), report.node_count());
  for (const auto& [status, label] :
       {std::pair(Status::kGraphBreak, "refused"), std::pair(Status::kInvalid, "invalid"),
        std::pair(Status::kOutOfMemory, "out of memory"), std::pair(Status::kSkipped, "skipped"),
        std::pair(Status::kStored, "taken from the archive")}) {
    if (report.count(status) > 0) text += fmt::format(", {} {}", report.count(status), label);
  }
  return text + "\n";
}

std::string propagation_stats(const Propagated& report, int64_t rounds) {
  return dump({{"version", kFormatVersion},
               {"rounds", rounds},
               {"nodes", report.answered},
               {"calls", report.calls},
               {"seconds", report.seconds}}) +
         "\n";
}

}  // namespace fakecheck
