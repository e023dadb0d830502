// What propagating a program found, as plain data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fakecheck {

struct PropagatedNode {
  enum class Status : uint8_t {
    kAnswered,
    kGraphBreak,
    kInvalid,
    kSkipped,
    kOutOfMemory,
    kStored,        ///< it can't be called, so its results are as the archive has them
    kStoredResult,  ///< it makes one of those, and counts as no node
  };

  std::string call;
  Status status = Status::kAnswered;
  std::vector<std::string> outputs;
  std::string reason;
  std::vector<std::string> inputs;  ///< of an invalid one
};

struct Propagated {
  std::vector<std::string> inputs;
  std::vector<PropagatedNode> nodes;
  std::vector<std::string> guards;
  std::vector<std::string> guard_nodes;  ///< the one that made each
  std::vector<std::string> assertions;
  int64_t peak_bytes = 0;
  bool peak_is_complete = true;
  std::string memory;  ///< the report on the peak
  /// For an archive: how the first node departs from the metadata stored there, or empty if none does.
  std::optional<std::string> difference;
  std::string fit;       ///< the largest size that fits, if that was asked
  int64_t compared = 0;  ///< the nodes that have an answer, and metadata in the archive to hold it against

  // Over all rounds.
  int64_t answered = 0;
  std::map<std::string, int64_t> calls;
  double seconds = 0;

  int64_t count(PropagatedNode::Status status) const {
    return std::ranges::count(nodes, status, &PropagatedNode::status);
  }
  int64_t node_count() const { return std::ssize(nodes) - count(PropagatedNode::Status::kStoredResult); }
  bool is_answered() const { return !nodes.empty() && count(PropagatedNode::Status::kAnswered) == node_count(); }
  bool ran_out_of_memory() const { return count(PropagatedNode::Status::kOutOfMemory) > 0; }
  bool passes() const {
    const int64_t count_answered = count(PropagatedNode::Status::kAnswered);
    return count_answered > 0 && count_answered + count(PropagatedNode::Status::kStored) == node_count() &&
           difference.value_or("").empty();
  }
};

}  // namespace fakecheck
