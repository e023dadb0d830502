#include "fake/dispatch/memo.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <c10/core/DefaultDtype.h>
#include <c10/util/flat_hash_map.h>

#include <array>
#include <bit>

#include "fake/dispatch/registry.h"
#include "fake/symbolic/node.h"
#include "fake/tensor/tensor.h"

namespace fakecheck::fake {
namespace {

/// All that decides a call's answer, as words. Each part starts with its kind or its length, so no two calls share one.
class Key {
 public:
  /// Returns false if the call has an argument that a key can't hold.
  bool describe(const Call& call) {
    env_ = call.mode.env;
    const at::Context& context = at::globalContext();
    push(std::bit_cast<int64_t>(&call.plan));
    push(device_word(call.device) << 24U | static_cast<int64_t>(c10::get_default_dtype_as_scalartype()) << 8U |
         int64_t{context.userEnabledMkldnn()} << 2U | int64_t{context.userEnabledNNPACK()} << 1U |
         int64_t{context.userEnabledCuDNN()});
    const bool casts = !c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU);
    push(int64_t{at::get_num_threads()} << 24U | static_cast<int64_t>(call.mode.options.gpu) << 16U |
         int64_t{call.device.is_cuda() && context.deterministicAlgorithms()} << 8U |
         (casts ? static_cast<int64_t>(at::autocast::get_autocast_dtype(at::kCPU)) : 0));
    return std::ranges::all_of(call.args, [this](const c10::IValue& value) { return add(value); }) &&
           size_ < kMostWords;
  }

  bool is_symbolic() const { return symbolic_; }
  c10::IntArrayRef words() const { return {words_.data(), size_}; }
  uint64_t hash() const { return hash_; }

 private:
  static constexpr size_t kMostWords = 128;
  enum Part : uint8_t { kNone, kUndefined, kBool, kInt, kFloat, kSymbol, kList, kTensor };

  static int64_t device_word(c10::Device device) {
    return static_cast<int64_t>(device.type()) << 8U | static_cast<uint8_t>(device.index());
  }

  void push(int64_t word) {
    if (size_ < kMostWords) words_[size_++] = word;
    hash_ = std::rotl(hash_, 7) ^ (static_cast<uint64_t>(word) + size_) * 0x9E3779B97F4A7C15U;
  }

  /// A size or stride is never negative, and an expression's address is marked so.
  void push_extent(const SymInt& number) {
    symbolic_ = symbolic_ || number.is_heap_allocated();
    push(number.is_heap_allocated() ? -std::bit_cast<int64_t>(expr_of(*env_, number)) : number.as_int_unchecked());
  }

  bool add(const c10::TensorImpl& tensor) {
    if (tensor.is_wrapped_number() || (tensor.has_symbolic_sizes_strides() && env_ == nullptr)) return false;
    push(tensor.dim() << 32U | device_word(tensor.device()) << 16U |
         static_cast<int64_t>(tensor.dtype().toScalarType()) << 8U | kTensor);
    push(static_cast<int64_t>(tensor.key_set().raw_repr()));
    for (const SymInt& size : tensor.sym_sizes()) push_extent(size);
    for (const SymInt& stride : tensor.sym_strides()) push_extent(stride);
    return true;
  }

  bool add(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) return add(*value.toTensor().unsafeGetTensorImpl());
    if (value.isInt() || value.isDouble()) {
      push(value.isInt() ? kInt : kFloat);
      push(value.isInt() ? value.toInt() : std::bit_cast<int64_t>(value.toDouble()));
    } else if (value.isList()) {
      push(std::ssize(value.toListRef()) << 8U | kList);
      return std::ranges::all_of(value.toListRef(), [this](const c10::IValue& item) { return add(item); });
    } else if (value.isBool()) {
      push(int64_t{value.toBool()} << 8U | kBool);
    } else if (value.isSymInt() && env_ != nullptr && value.toSymInt().is_heap_allocated()) {
      push(kSymbol);
      push_extent(value.toSymInt());
    } else {
      push(value.isNone() ? kNone : kUndefined);
      return value.isNone() || value.isTensor();
    }
    return true;
  }

  std::array<int64_t, kMostWords> words_;
  size_t size_ = 0;
  uint64_t hash_ = 0;
  symbolic::Env* env_ = nullptr;
  bool symbolic_ = false;
};

/// How to make a result again. It is an undefined tensor if it has no dtype.
struct Recipe {
  ScalarType dtype = ScalarType::Undefined;
  SymInt bytes;
  Sizes sizes;
  Sizes strides;
};

bool is_new_tensor(const c10::IValue& value, const Call& call) {
  if (!value.isTensor() || !value.toTensor().defined()) return value.isTensor();
  const Tensor& tensor = value.toTensor();
  return tensor.use_count() == 1 && tensor.layout() == at::kStrided && !tensor.is_quantized() &&
         mode_of(tensor) == &call.mode && tensor.storage().use_count() == 1 && !storage_of(tensor).has_memory() &&
         tensor.device() == call.device && tensor.sym_storage_offset().maybe_as_int() == 0 && !tensor.is_conj() &&
         !tensor.is_neg();
}

Recipe recipe_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {tensor.scalar_type(), tensor.storage().sym_nbytes(), sizes_of(tensor), strides_of(tensor)};
}

Tensor made_from(const Recipe& recipe, const Call& call) {
  if (recipe.dtype == ScalarType::Undefined) return {};
  return make_tensor(make_storage(call.mode, call.device, recipe.bytes), recipe.dtype, {recipe.sizes, recipe.strides});
}

}  // namespace

class Memo {
 public:
  struct Entry {
    std::vector<int64_t> key;
    std::vector<Recipe> results;
  };

  const Entry* find(const Key& key) const {
    const auto found = entries_.find(key.hash());
    return found != entries_.end() && key.words().equals(found->second.key) ? &found->second : nullptr;
  }

  void add(const Key& key, const Results& results) {
    constexpr size_t kMostEntries = 4096;
    if (entries_.size() == kMostEntries) entries_.clear();
    Entry& entry = entries_[key.hash()] = {key.words().vec()};
    for (const c10::IValue& result : results) entry.results.push_back(recipe_of(result.toTensor()));
  }

 private:
  ska::flat_hash_map<uint64_t, Entry> entries_;
};

namespace {

Memo& thread_memo() {
  thread_local Memo memo;
  return memo;
}

}  // namespace

Rule& remembered(Rule& rule) {
  RuleAccess::remembered(rule) = true;
  return rule;
}

void remembered_results(const Call& call, Results& results, c10::function_ref<void()> compute) {
  Key key;
  // A rule may be trying out branches that are not taken.
  const bool may_be_on_trial = call.mode.env != nullptr && (call.outer != nullptr || call.mode.env->is_on_path());
  if (may_be_on_trial || this_thread().facts_watch != nullptr || !key.describe(call)) return compute();
  if (key.is_symbolic() && !call.mode.memo) call.mode.memo = std::make_shared<Memo>();
  Memo& memo = key.is_symbolic() ? *call.mode.memo : thread_memo();
  if (const Memo::Entry* known = memo.find(key)) {
    for (const Recipe& recipe : known->results) results.emplace_back(made_from(recipe, call));
    return;
  }
  compute();
  if (std::ranges::all_of(results, [&](const c10::IValue& result) { return is_new_tensor(result, call); }))
    memo.add(key, results);
}

void forget_answers() { thread_memo() = {}; }

}  // namespace fakecheck::fake
