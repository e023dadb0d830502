#include "fake/tensor/ledger.h"

#include <torch/csrc/autograd/graph_task.h>

#include <unordered_set>

#include "fake/symbolic/shape_env.h"
#include "fake/tensor/sparse.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

/// CUDA's caching allocator hands out multiples of this.
constexpr int64_t kCudaBlock = 512;

int64_t bytes_taken(const c10::StorageImpl& storage) {
  const int64_t bytes = hint_of(storage.sym_nbytes()).value_or(-1);
  const bool rounds = storage.device().is_cuda() && bytes > 0 && bytes < INT64_MAX - kCudaBlock;
  return rounds ? (bytes + kCudaBlock - 1) / kCudaBlock * kCudaBlock : bytes;
}

const std::string* outermost_op() {
  const Call* call = this_thread().call;
  while (call != nullptr && call->outer != nullptr) call = call->outer;
  return call != nullptr ? &call->plan.name : nullptr;
}

int64_t clamped(__int128 bytes) { return static_cast<int64_t>(std::min<__int128>(bytes, INT64_MAX)); }

}  // namespace

void Ledger::allocate(const c10::StorageImpl& storage) {
  const std::scoped_lock lock(mutex_);
  const bool is_scratch = in_optimizer_ || torch::autograd::get_current_graph_task_id() != -1;
  Part part = is_scratch ? &PeakMemory::temporaries : &PeakMemory::activations;
  if (const auto known = alive_.find(&storage); known != alive_.end()) part = blocks_[known->second].part;
  blocks_.push_back({bytes_taken(storage), storage.device(), part, outermost_op()});
  free(storage);
  alive_[&storage] = blocks_.size() - 1;
}

void Ledger::free(const c10::StorageImpl& storage) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = alive_.extract(&storage)) blocks_[entry.mapped()].freed_before = blocks_.size();
}

void Ledger::label(const at::Tensor& tensor, Part part) {
  if (!tensor.defined()) return;
  if (is_sparse(tensor)) {
    for (const at::Tensor& each : parts_of(tensor)) label(each, part);
    return;
  }
  const std::scoped_lock lock(mutex_);
  const auto found = alive_.find(tensor.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl());
  if (found != alive_.end()) blocks_[found->second].part = part;
}

size_t Ledger::mark() const {
  const std::scoped_lock lock(mutex_);
  return blocks_.size();
}

void Ledger::end_call(size_t mark) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = mark; i < blocks_.size(); ++i) {
    if (blocks_[i].freed_before != kAlive) blocks_[i].part = &PeakMemory::temporaries;
  }
}

void Ledger::end_rule(size_t mark) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = mark; i < blocks_.size(); ++i) {
    if (blocks_[i].freed_before != kAlive) blocks_[i].bytes = 0;
  }
}

void Ledger::attribute(size_t mark, const std::string& op) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = mark; i < blocks_.size(); ++i) blocks_[i].op = &op;
}

void Ledger::reset_peak() {
  const std::scoped_lock lock(mutex_);
  std::deque<Block> kept;
  for (auto& [storage, number] : alive_) {
    kept.emplace_back(blocks_[number]).op = nullptr;
    number = kept.size() - 1;
  }
  blocks_ = std::move(kept);
}

PeakMemory Ledger::peak_on(c10::Device device) const {
  PeakMemory peak{.device = device};
  const auto bytes_of = [&](const Block& block) {
    return block.device == device ? std::max<int64_t>(block.bytes, 0) : 0;
  };
  std::vector<__int128> freed(blocks_.size() + 1);
  __int128 now = 0;
  __int128 most = 0;
  size_t when = 0;
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    now += bytes_of(block) - freed[i];
    if (block.freed_before != kAlive) freed[block.freed_before] += bytes_of(block);
    peak.is_complete = peak.is_complete && (block.bytes >= 0 || block.device != device);
    if (now > most) std::tie(most, when) = std::pair(now, i);
  }
  if (most == 0) return peak;
  for (size_t i = 0; i <= when; ++i) {
    const Block& block = blocks_[i];
    if (block.freed_before > when) peak.*block.part = clamped(__int128{peak.*block.part} + bytes_of(block));
  }
  peak.bytes = clamped(most);
  if (blocks_[when].op != nullptr) peak.op = *blocks_[when].op;
  return peak;
}

PeakMemory Ledger::peak(std::optional<c10::Device> device) const {
  const std::scoped_lock lock(mutex_);
  if (device) return peak_on(*device);
  std::unordered_set<c10::Device> devices;
  for (const Block& block : blocks_) devices.insert(block.device);
  PeakMemory highest = peak_on(c10::kCPU);
  const auto rank = [](const PeakMemory& peak) {
    const bool is_accelerator = !peak.device.is_cpu() && !peak.device.is_meta();
    return std::tuple(is_accelerator && peak.bytes > 0, peak.bytes, -peak.device.index());
  };
  for (const c10::Device each : devices) {
    if (PeakMemory peak = peak_on(each); rank(peak) > rank(highest)) highest = std::move(peak);
  }
  return highest;
}

}  // namespace fakecheck::fake
