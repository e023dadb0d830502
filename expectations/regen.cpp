#include "expectations/regen.h"

#include <fmt/format.h>

#include <algorithm>

#include "expectations/gate.h"
#include "expectations/words.h"
#include "samples/schema.h"

namespace fakecheck {
namespace {

/// The line that a cell calls for, if any. `old` is the line that it is on, or null.
std::optional<Expectation> needed(const std::string& op, const Cell& cell, const Expectation* old, bool prune) {
  Expectation line = old != nullptr ? *old : Expectation{.op = op};
  line.dtypes = {cell.dtype};
  std::set<Kind> seen;
  for (const auto& [kind, count] : cell.kinds) seen.insert(kind);
  if (line.action == Action::kNever || (line.action == Action::kFlaky && prune)) return line;
  if (line.action == Action::kFlaky) {
    line.kinds.merge(seen);
    if (line.max) line.max = std::max(*line.max, cell.mismatched);
    return line;
  }
  if (prune) std::erase_if(seen, [&](Kind kind) { return !line.kinds.contains(kind); });
  if (seen.empty()) return std::nullopt;
  line.kinds = seen;
  const Action before = line.action;
  if (!prune || before == Action::kXfail) line.action = action_for(cell);
  // A maintainer who took `max` off a skip line wants it off.
  if (line.max || (line.action == Action::kSkip && before != Action::kSkip)) {
    line.max = prune ? std::min(line.max.value_or(cell.mismatched), cell.mismatched) : cell.mismatched;
  }
  if (line.action == Action::kXfail && before != Action::kXfail) line.max.reset();
  return line;
}

/// A line being rewritten. One that holds a dtype that was not run can't have its `max` moved.
struct Draft {
  Expectation line;
  bool pinned = false;

  bool absorb(const Expectation& other) {
    const bool alike =
        line.action == other.action && line.kinds == other.kinds && line.max.has_value() == other.max.has_value();
    if (!alike || (pinned && other.max > line.max)) return false;
    line.max = std::max(line.max, other.max);
    line.dtypes.insert(other.dtypes.begin(), other.dtypes.end());
    return true;
  }
};

void add(std::vector<Draft>& drafts, const Expectation& line) {
  if (std::ranges::none_of(drafts, [&](Draft& draft) { return draft.absorb(line); })) drafts.push_back({line});
}

class Rewriter {
 public:
  Rewriter(const List& list, const Results& results, const std::vector<std::string>& known_ops, bool prune)
      : list_(list),
        results_(results),
        known_ops_(known_ops),
        namespaces_(namespaces_of(known_ops)),
        prune_(prune),
        drafts_(list.lines().size()) {}

  Regenerated rewrite() {
    for (size_t i = 0; i < list_.lines().size(); ++i) redraft(i);
    for (const OpResult& result : results_.ops) add_new_cells(result);
    write_header();
    // A new line follows the last one that sorts before it, so that comments stay above the lines that they are about.
    const auto next_op = ops_that_follow();
    for (size_t i = 0; i < list_.lines().size(); ++i) {
      const Line& line = list_.lines()[i];
      if (i == first_block()) write_new_lines_before(next_op[i]);
      write_old_line(line, drafts_[i]);
      if (line.expectation) write_new_lines_before(next_op[i + 1]);
    }
    write_new_lines_before(std::nullopt);
    return std::move(out_);
  }

 private:
  void redraft(size_t index) {
    const std::optional<Expectation>& old = list_.lines()[index].expectation;
    if (!old) return;
    if (has_vanished(old->op, known_ops_, namespaces_)) {
      out_.changes.push_back(fmt::format("{} no longer exists, so its line is dropped", old->op));
      return;
    }
    lines_of_[old->op].push_back(index);
    const OpResult* result = results_.find(old->op);
    const auto was_run = [&](Dtype dtype) {
      return result != nullptr && std::ranges::count(results_.run.dtypes, dtype) > 0;
    };
    Expectation kept = *old;
    std::erase_if(kept.dtypes, was_run);
    if (!kept.dtypes.empty()) drafts_[index].push_back({kept, /*pinned=*/true});
    all_were_run_ = all_were_run_ && kept.dtypes.empty();
    for (const Dtype dtype : old->dtypes) {
      if (const auto line = was_run(dtype) ? needed(old->op, cell_of(*result, dtype), &*old, prune_) : std::nullopt)
        add(drafts_[index], *line);
    }
  }

  void add_new_cells(const OpResult& result) {
    for (const Cell& cell : result.cells) {
      const auto line =
          list_.find(result.op, cell.dtype) == nullptr ? needed(result.op, cell, nullptr, prune_) : std::nullopt;
      if (!line) continue;
      // A reason that someone wrote for other dtypes may not be this one's, so only a line without one takes it in.
      const auto takes_it = [&](size_t index) {
        return std::ranges::any_of(drafts_[index],
                                   [&](Draft& draft) { return draft.line.comment.empty() && draft.absorb(*line); });
      };
      if (std::ranges::none_of(lines_of_[result.op], takes_it)) add(new_lines_[result.op], *line);
    }
  }

  /// For each position, the op of the first line from there on.
  std::vector<std::optional<std::string>> ops_that_follow() const {
    std::vector<std::optional<std::string>> ops(list_.lines().size() + 1);
    for (size_t i = list_.lines().size(); i-- > 0;)
      ops[i] = list_.lines()[i].expectation ? list_.lines()[i].expectation->op : ops[i + 1];
    return ops;
  }

  /// Where the first line starts, with the comments right above it unless they open the file.
  size_t first_block() {
    if (first_block_) return *first_block_;
    const std::vector<Line>& lines = list_.lines();
    const auto first = std::ranges::find_if(lines, [](const Line& line) { return line.expectation.has_value(); });
    auto start = first;
    while (start != lines.begin() && std::prev(start)->text.find('#') != std::string::npos &&
           !is_header(*std::prev(start)))
      --start;
    return first_block_.emplace((start == lines.begin() || first == lines.end() ? first : start) - lines.begin());
  }

  static bool is_header(const Line& line) { return settings_in(line.text).has_value(); }
  std::string header() const { return header_for(results_.run.settings); }

  void write_header() {
    if (list_.lines().empty()) write(header(), "+ ");
    if (list_.holds_for(results_.run.settings) || all_were_run_) return;
    fmt::print(stderr, "fakecheck: {} keeps its header ({}), as some of its lines were not run\n", list_.name(),
               *list_.settings());
  }

  void write_old_line(const Line& line, const std::vector<Draft>& drafts) {
    const bool stale_header = is_header(line) && all_were_run_ && !list_.holds_for(results_.run.settings);
    if (line.expectation ? drafts.size() == 1 && drafts.front().line == line.expectation : !stale_header) {
      write(line.text);
      return;
    }
    out_.changes.push_back("- " + line.text);
    if (stale_header) write(header(), "+ ");
    for (const Draft& draft : drafts) write(format(draft.line), "+ ");
  }

  void write_new_lines_before(const std::optional<std::string>& op) {
    for (auto next = new_lines_.begin(); next != new_lines_.end() && (!op || next->first < *op);
         next = new_lines_.erase(next)) {
      for (const Draft& draft : next->second) write(format(draft.line), "+ ");
    }
  }

  void write(const std::string& text, std::string_view change = "") {
    out_.text.append(text).append(list_.line_ending());
    if (!change.empty()) out_.changes.push_back(std::string(change) + text);
  }

  const List& list_;
  const Results& results_;
  const std::vector<std::string>& known_ops_;
  std::vector<std::string> namespaces_;
  bool prune_;
  bool all_were_run_ = true;
  std::optional<size_t> first_block_;
  std::vector<std::vector<Draft>> drafts_;  ///< what each old line becomes
  std::map<std::string, std::vector<size_t>> lines_of_;
  std::map<std::string, std::vector<Draft>> new_lines_;
  Regenerated out_;
};

}  // namespace

std::vector<std::string> lines_that_accept(const OpResult& result, const std::vector<Dtype>& dtypes, const List& list) {
  std::vector<Draft> drafts;
  for (const Dtype dtype : dtypes) {
    const Line* old = list.find(result.op, dtype);
    if (const auto line =
            needed(result.op, cell_of(result, dtype), old != nullptr ? &*old->expectation : nullptr, /*prune=*/false))
      add(drafts, *line);
  }
  std::vector<std::string> lines;
  for (const Draft& draft : drafts) lines.push_back(format(draft.line));
  return lines;
}

Regenerated regenerate(const List& list, const Results& results, const std::vector<std::string>& known_ops,
                       bool prune) {
  if (prune && !list.holds_for(results.run.settings))
    reject_pruning(list.name(), *list.settings(), results.run.settings);
  return Rewriter(list, results, known_ops, prune).rewrite();
}

}  // namespace fakecheck
