// The outcome of comparing two observations, and of all the samples of an overload.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "results/place.h"
#include "results/sample_set.h"
#include "samples/observation.h"
#include "samples/sample.h"

namespace fakecheck {

/// How a subject's answer departs from the real one.
enum class Kind : uint8_t {
  kSizes,
  kRank,
  kStrides,
  kOffset,
  kDtype,
  kDevice,
  kConj,
  kNeg,
  kAlias,
  kIdentity,
  kInputMetadata,
  kOutputCount,
  kPresence,
  kValue,
  kMissingError,
  kSpuriousError,
  kRefused,
  kCrash,
  kUnsupportedDtype,
  kLayout,
  kQuantization,
  kSchema,
  kCache,
  kRange,
  kUnbacked,
  kValues,
  kBackwardError,
  kSpecialised,
  kVersion,
};

std::span<const Kind> all_kinds();
std::string_view name_of(Kind kind);
std::optional<Kind> parse_kind(std::string_view text);
/// Whether only a call that the real kernel accepts can mismatch in this way.
bool needs_valid_call(Kind kind);

/// How many of a symbolic answer's sizes above 1 its guards pin. Equal sizes count once.
struct Specialisation {
  int64_t sizes = 0;
  int64_t pinned = 0;
  int64_t needlessly = 0;  ///< although the real kernel takes other sizes there, and gives as many outputs

  void operator+=(const Specialisation& other) {
    sizes += other.sizes;
    pinned += other.pinned;
    needlessly += other.needlessly;
  }
};

struct Failure;

struct Verdict {
  Observation real;
  Observation subject;
  std::optional<Kind> mismatch;  ///< the first kind in which these two answers differ
  std::string note;              ///< what else the reader needs, such as the inner op that is to blame
  Specialisation specialisation;
  std::string not_compared;   ///< why the real side has no answer to compare with, if it has none
  std::vector<Failure> also;  ///< each further kind, with the call that shows it, such as the backward one
  /// It agrees only because the answer depends on data: the subject refused, or gave a symbol.
  bool by_data = false;
  /// It has a mismatch that another sample of the op may withdraw, by showing that data changes the answer.
  bool provisional = false;
  bool has_gradients = false;  ///< the real backward gave gradients, and they were compared
  uint64_t real_digest = 0;    ///< of all that the real kernels answered

  /// Empty if the subject agrees.
  std::vector<Kind> kinds() const;
};

struct Failure {
  Sample sample;
  Verdict verdict;
  std::optional<Place> place;
  std::optional<Consequence> consequence;  ///< only on the example of a cause
  bool shrunk = false;
  bool only_if_empty = false;  ///< the real kernel takes the dtype only where a tensor is empty
};

/// Whether the call is invalid, and the real kernel accepts it only because it doesn't check.
bool is_quirk(const Failure& failure);

/// One for each of the verdict's kinds.
std::vector<Failure> failures_of(const Sample& sample, Verdict verdict);

/// The samples of one overload in one dtype.
struct Cell {
  Dtype dtype = Dtype::f32;
  int64_t samples = 0;
  int64_t valid = 0;  ///< those that the real kernel accepted
  int64_t mismatched = 0;
  int64_t valid_mismatched = 0;
  std::map<Kind, int64_t> kinds;  ///< a sample counts under each of its kinds
  int64_t by_data = 0;            ///< those that agree by a refusal or a symbol
  int64_t with_gradients = 0;
  std::string real_digest;  ///< changes when the real kernel's answers do
  // Older results files lack these two.
  std::map<Kind, SampleSet> samples_of;
  SampleSet valid_mismatches;

  int64_t count(Kind kind) const { return kinds.contains(kind) ? kinds.at(kind) : 0; }
};

/// Crashes or hangs that didn't happen again when their sample was run alone.
struct StrayCrashes {
  bool of_subject = false;
  bool shared = false;  ///< both sides ran in the process that died, so the other may have corrupted it
  std::string cause;
  int64_t count = 1;
};

struct OpResult {
  std::string op;
  std::string kernel;  ///< what answered for the subject, such as `rule` or `meta`
  std::vector<Cell> cells;
  std::vector<Failure> failures;           ///< an example of each kind of mismatch
  std::map<std::string, int64_t> layouts;  ///< how many valid samples had an input of each layout
  std::string why_no_samples;              ///< set if no sample was valid
  std::vector<std::string> not_sampled;    ///< calls on which the real kernel's behaviour is undefined
  bool reads_values = false;               ///< it is composite, and the real call read a tensor's value
  Specialisation specialisation;
  std::map<std::string, int64_t> not_compared;  ///< by reason, the samples that the cells leave out
  std::vector<StrayCrashes> strays;
  std::set<Kind> flaky;    ///< the kinds of which a mismatch went away when its sample was run again
  bool required = false;   ///< it must have a valid sample: it is a custom op, or the user named it
  bool generated = false;  ///< torchgen made the overload from another, and no Python function leads to it
  bool vanished = false;   ///< the list remembers it, and the dispatcher no longer has it

  void add(const StrayCrashes& more);
  /// Its stray crashes that were no kill from outside. With `apart`, only those in a process of the subject's own.
  int64_t subject_crashes(bool apart = false) const;
  /// The cell of `dtype`, which is empty if the overload had no samples of it.
  Cell cell(Dtype dtype) const;
  int64_t total(int64_t Cell::* count) const;
};

}  // namespace fakecheck
