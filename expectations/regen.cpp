#include "expectations/regen.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "expectations/wanted.h"
#include "expectations/words.h"
#include "results/notation.h"
#include "samples/schema.h"

namespace fakecheck {
namespace {

constexpr std::string_view kOurReason = "# place: ";

bool is_our_reason(const std::string& comment) {
  return comment.starts_with(kOurReason) && comment.find('#', 1) == std::string::npos;
}

/// The places of these kinds.
std::string reason_for(const OpResult& result, const std::set<Kind>& kinds) {
  std::vector<std::string> places;
  for (const Failure& failure : result.failures) {
    if (!failure.place || !failure.verdict.mismatch || !kinds.contains(*failure.verdict.mismatch)) continue;
    std::string place = printable(failure.place->text());
    if (std::ranges::count(places, place) == 0) places.push_back(std::move(place));
  }
  return places.empty() ? "" : fmt::format("{}{}", kOurReason, fmt::join(places, "; "));
}

class Rewriter {
 public:
  Rewriter(const List& list, const Results& results, const std::vector<std::string>& known_ops, bool prune)
      : list_(list),
        results_(results),
        run_(Header::of(results.run)),
        wanted_(list, results),
        known_ops_(known_ops),
        namespaces_(namespaces_of(known_ops)),
        prune_(prune),
        drafts_(list.lines().size()),
        memory_(list.memory()) {
    std::vector<std::string> ops;
    for (const OpResult& result : results.ops) ops.push_back(result.op);
    all_were_run_ = covers(list, ops, results.run.dtypes, known_ops);
  }

  Regenerated rewrite() {
    for (size_t i = 0; i < list_.lines().size(); ++i) redraft(i);
    if (prune_ && dropped_any_ && !kept_any_) require_may_empty_selection(list_.name(), list_.header());
    for (const OpResult& result : results_.ops) {
      if (!prune_) add_new_lines(result);
      remember(result);
    }
    write_header();
    // A new line follows the last one that sorts before it, so that comments stay above the lines that they are about.
    const auto next_op = ops_that_follow();
    for (size_t i = 0; i < list_.lines().size(); ++i) {
      const Line& line = list_.lines()[i];
      if (i == first_block()) write_new_lines_before(next_op[i]);
      if (!line.is_memory) write_old_line(line, drafts_[i]);
      if (line.expectation) write_new_lines_before(next_op[i + 1]);
    }
    write_new_lines_before(std::nullopt);
    write_memory();
    return std::move(out_);
  }

 private:
  void redraft(size_t index) {
    const std::optional<Expectation>& old = list_.lines()[index].expectation;
    if (!old) return;
    if (has_vanished(old->op, known_ops_, namespaces_)) {
      out_.changes.push_back(fmt::format("{} no longer exists, so its line is dropped", old->op));
      memory_.real.erase(old->op);
      return;
    }
    const OpResult* result = results_.find(old->op);
    if (old->action == Action::kUnchecked) {
      if (result == nullptr || result->total(&Cell::valid) == 0) drafts_[index].push_back({*old});
      return;
    }
    lines_of_[old->op].push_back(index);
    const auto was_run = [&](Dtype dtype) {
      return result != nullptr && std::ranges::count(results_.run.dtypes, dtype) > 0;
    };
    Expectation kept = *old;
    std::erase_if(kept.dtypes, was_run);
    if (!kept.dtypes.empty()) drafts_[index].push_back({kept, /*pinned=*/true});
    for (const Dtype dtype : old->dtypes) {
      if (!was_run(dtype)) continue;
      auto line = prune_ ? pruned(*result, dtype, *old) : wanted_.line_for(*result, dtype);
      if (line && line->kinds != old->kinds && is_our_reason(old->comment))
        line->comment = reason_for(*result, line->kinds);
      if (line) wanted_.add(drafts_[index], *line);
      const bool counts = old->action == Action::kXfail || old->action == Action::kSkip;
      (line ? kept_any_ : dropped_any_) |= counts;
      if (!line) forget_real(old->op, dtype);
    }
  }

  std::optional<Expectation> pruned(const OpResult& result, Dtype dtype, Expectation old) {
    old.dtypes = {dtype};
    std::optional<Expectation> narrower = wanted_.narrowed(result, dtype);
    const Cell cell = result.cell(dtype);
    const bool is_lost = cell.samples == 0 || (cell.valid == 0 && list_.had_valid_samples(result.op, dtype));
    if (narrower == old || (!is_lost && !list_.memory().real_has_changed(result.op, cell))) return narrower;
    out_.remarks.push_back(fmt::format("{} {{{}}} keeps its line, as {}", result.op, name_of(dtype),
                                       is_lost ? "it has no valid sample" : "the real kernel changed"));
    return old;
  }

  void add_new_lines(const OpResult& result) {
    if (is_unchecked(result) && list_.find_unchecked(result.op) == nullptr)
      new_lines_[result.op].push_back({Wanted::unchecked_line(result)});
    for (const Cell& cell : result.cells) {
      auto line = list_.find(result.op, cell.dtype) == nullptr ? wanted_.line_for(result, cell.dtype) : std::nullopt;
      if (!line) continue;
      line->comment = reason_for(result, line->kinds);
      // A reason that someone wrote for other dtypes may not be this one's, so no line with one takes it in.
      const auto takes_it = [&](size_t index) {
        return std::ranges::any_of(drafts_[index], [&](Draft& draft) {
          return (draft.line.comment.empty() || is_our_reason(draft.line.comment)) && wanted_.absorb(draft, *line);
        });
      };
      if (std::ranges::none_of(lines_of_[result.op], takes_it)) wanted_.add(new_lines_[result.op], *line);
    }
  }

  void forget_real(const std::string& op, Dtype dtype) {
    memory_.real[op].erase(dtype);
    if (memory_.real[op].empty()) memory_.real.erase(op);
  }

  /// The memory is about the header's samples, so a run with others leaves it alone.
  void remember(const OpResult& result) {
    if (prune_ || run_.is_generator_1() || !(all_were_run_ || list_.header().value_or(run_).draws_as(run_))) return;
    std::set<Dtype> lost;
    for (const Dtype dtype : results_.run.dtypes) {
      const Cell cell = result.cell(dtype);
      if (cell.valid > 0) memory_.valid[result.op].insert(dtype);
      if (cell.valid == 0 && memory_.had_valid_samples(result.op, dtype)) {
        memory_.valid[result.op].erase(dtype);
        lost.insert(dtype);
      }
      forget_real(result.op, dtype);
      const auto line = cell.mismatched > 0 ? wanted_.line_for(result, dtype) : std::nullopt;
      if (line && line->action != Action::kFlaky && !cell.real_digest.empty())
        memory_.real[result.op][dtype] = cell.real_digest;
    }
    if (memory_.valid.contains(result.op) && memory_.valid[result.op].empty()) memory_.valid.erase(result.op);
    if (!lost.empty())
      out_.changes.push_back(
          fmt::format("{} {{{}}} no longer has valid samples", result.op, fmt::join(sorted_names(lost), ", ")));
  }

  void write_memory() {
    for (const std::string& line : memory_.lines()) write(line);
    if (memory_ != list_.memory() && (!prune_ || out_.changes.empty()))
      out_.changes.push_back(fmt::format("the list remembers {} overloads with valid samples", memory_.valid.size()));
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
           !std::prev(start)->is_header)
      --start;
    return first_block_.emplace((start == lines.begin() || first == lines.end() ? first : start) - lines.begin());
  }

  bool needs_new_header() const {
    if (prune_) return false;
    if (!list_.header()) return list_.lines().empty() || (all_were_run_ && !run_.is_generator_1());
    const bool lacks_subject = list_.header()->subject.empty() && !run_.is_generator_1();
    return all_were_run_ && (lacks_subject || !list_.header()->counts_as(run_));
  }

  void write_header() {
    if (!list_.header() && needs_new_header()) write(run_.line(), "+ ");
    if (list_.header() && !list_.header()->counts_as(run_) && !all_were_run_)
      out_.remarks.push_back(fmt::format("{} keeps its header ({}), as some of its lines were not run", list_.name(),
                                         list_.header()->settings()));
  }

  void write_old_line(const Line& line, const std::vector<Draft>& drafts) {
    const bool stale_header = line.is_header && needs_new_header();
    if (line.expectation ? drafts.size() == 1 && drafts.front().line == line.expectation : !stale_header) {
      write(line.text);
      return;
    }
    out_.changes.push_back("- " + line.text);
    if (stale_header) write(run_.line(), "+ ");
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
  Header run_;
  Wanted wanted_;
  const std::vector<std::string>& known_ops_;
  std::vector<std::string> namespaces_;
  bool prune_;
  bool all_were_run_;
  bool kept_any_ = false;  ///< of the `xfail` and `skip` cells that were run
  bool dropped_any_ = false;
  std::optional<size_t> first_block_;
  std::vector<std::vector<Draft>> drafts_;  ///< what each old line becomes
  std::map<std::string, std::vector<size_t>> lines_of_;
  std::map<std::string, std::vector<Draft>> new_lines_;
  Memory memory_;
  Regenerated out_;
};

}  // namespace

bool covers(const List& list, const std::vector<std::string>& ops, const std::vector<Dtype>& dtypes,
            const std::vector<std::string>& known_ops) {
  const std::vector<std::string> namespaces = namespaces_of(known_ops);
  const auto is_covered = [&](const std::string& op, const std::set<Dtype>& listed) {
    const auto is_selected = [&](Dtype dtype) { return std::ranges::count(dtypes, dtype) > 0; };
    return has_vanished(op, known_ops, namespaces) ||
           (std::ranges::binary_search(ops, op) && std::ranges::all_of(listed, is_selected));
  };
  return std::ranges::all_of(list.memory().valid,
                             [&](const auto& each) { return is_covered(each.first, each.second); }) &&
         std::ranges::all_of(list.lines(), [&](const Line& line) {
           return !line.expectation || is_covered(line.expectation->op, line.expectation->dtypes);
         });
}

Regenerated regenerate(const List& list, const Results& results, const std::vector<std::string>& known_ops,
                       bool prune) {
  require_same_target(list.name(), list.header(), Header::of(results.run));
  if (prune) require_prunable(list.name(), list.header(), Header::of(results.run));
  return Rewriter(list, results, known_ops, prune).rewrite();
}

}  // namespace fakecheck
