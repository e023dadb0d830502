#include "fake/tensor/storage.h"

#include <c10/core/alignment.h>

#include <cstdlib>
#include <cstring>

#include "fake/libtorch/compat.h"
#include "fake/libtorch/stand_in_devices.h"
#include "fake/tensor/ledger.h"
#include "fake/tensor/state.h"

namespace fakecheck::fake {
namespace {

constexpr char kUnwritten = '\xA5';

/// Aligned as a real tensor's, on which the rounding of some kernels depends. Its pages cost nothing until written.
c10::DataPtr zeroed_host_memory(size_t bytes, c10::Device device) {
  size_t room = bytes + c10::gAlignment;
  void* const block = std::calloc(room, 1);
  TORCH_CHECK(block != nullptr, "no memory for a constant of ", bytes, " bytes");
  void* memory = block;
  return {std::align(c10::gAlignment, bytes, memory, room), block, &std::free, device};
}

// LibTorch resizes a CPU tensor's storage without the dispatcher, through the storage's allocator.
struct NoMemory final : c10::Allocator {
  c10::DataPtr allocate(size_t /*bytes*/) override { return {nullptr, c10::Device(c10::kCPU)}; }
  void copy_data(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const override {}
};

struct HostMemory final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override { return zeroed_host_memory(bytes, c10::kCPU); }
  void copy_data(void* to, const void* from, size_t bytes) const override { default_copy_data(to, from, bytes); }
};

constinit NoMemory no_memory;
constinit HostMemory host_memory;

void refuse_data_access(c10::StorageImpl* /*storage*/) { throw DataDependentOutput("a fake tensor has no data"); }

}  // namespace

FakeStorage::FakeStorage(ModeState& mode, c10::Device device, c10::SymInt bytes)
    : StorageImpl(use_byte_size_t{}, std::move(bytes), c10::DataPtr(nullptr, device), &no_memory, /*resizable=*/true),
      mode_(c10::intrusive_ptr<ModeState>::reclaim_copy(&mode)) {
  forbid_data_access(*this, refuse_data_access);
  if (mode.ledger) [[unlikely]]
    mode.ledger->allocate(*this);
}

FakeStorage::~FakeStorage() {
  if (mode_ && mode_->ledger) [[unlikely]]
    mode_->ledger->free(*this);
}

FakeStorage* FakeStorage::from(const c10::Storage& storage) {
  c10::StorageImpl* impl = storage.unsafeGetStorageImpl();
  const bool ours = impl != nullptr && (impl->allocator() == &no_memory || impl->allocator() == &host_memory);
  return ours && typeid(*impl) == typeid(FakeStorage) ? static_cast<FakeStorage*>(impl) : nullptr;
}

bool FakeStorage::has_memory() const { return allocator() == &host_memory; }

bool FakeStorage::is_constant() const {
  if (!has_memory()) return false;
  const std::string_view bytes(static_cast<const char*>(data()), nbytes());
  for (size_t at = 0; awaited_size_ > 0 && at < bytes.size(); at += awaited_size_) {
    if (bytes.substr(at, awaited_size_).find_first_not_of(kUnwritten) == std::string_view::npos) return false;
  }
  awaited_size_ = 0;
  return true;
}

void FakeStorage::await_values(size_t element_size) {
  become_constant();
  std::memset(mutable_data(), kUnwritten, nbytes());
  awaited_size_ = static_cast<uint8_t>(element_size);
}

void FakeStorage::become_constant() {
  allow_data_access(*this);
  set_data_ptr_noswap(zeroed_host_memory(nbytes(), device()));
  set_allocator(&host_memory);
  awaited_size_ = 0;
}

std::map<std::string, c10::Scalar>& FakeStorage::symbols() {
  if (!symbols_) symbols_ = std::make_unique<std::map<std::string, c10::Scalar>>();
  return *symbols_;
}

void FakeStorage::forget_values() {
  symbols_.reset();
  if (!has_memory()) return;
  set_data_ptr_noswap(c10::DataPtr(nullptr, device()));
  set_allocator(&no_memory);
  forbid_data_access(*this, refuse_data_access);
}

void FakeStorage::grow_to(const c10::SymInt& bytes) {
  const c10::SymInt grown = sym_nbytes().max(bytes);
  if (grown.is_same(sym_nbytes())) return;
  forget_values();
  if (const auto known = grown.maybe_as_int()) {
    set_nbytes(static_cast<size_t>(*known));
  } else {
    set_nbytes(grown);
  }
  if (mode_->ledger) mode_->ledger->allocate(*this);
}

// The converter's weak references keep this object, and the mode owns the converter.
void FakeStorage::release_resources() {
  StorageImpl::release_resources();
  if (mode_->ledger) mode_->ledger->free(*this);
  mode_.reset();
}

c10::Storage make_storage(ModeState& mode, c10::Device device, c10::SymInt bytes) {
  if (!device.is_cpu()) device = prepare_device(device);
  return {c10::make_intrusive<FakeStorage>(mode, device, std::move(bytes))};
}

}  // namespace fakecheck::fake
