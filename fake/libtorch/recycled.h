// Memory for the small objects that LibTorch deletes by a virtual destructor. Internal.
#pragma once

#include <c10/macros/Macros.h>

#include <cstddef>
#include <new>
#include <utility>

namespace fakecheck::fake {

/// Keeps a thread's freed blocks of one size for its next objects. A model makes and frees them by the thousand, and
/// `malloc` has only seven of a size at hand. A block may be freed by another thread than the one that made it.
template <size_t kBytes>
class Recycled {
 public:
  static void* take() {
    Shelf& shelf = thread_shelf();
    if (shelf.first == nullptr) return ::operator new(kBytes);
    ++shelf.room;
    return std::exchange(shelf.first, shelf.first->next);
  }

  static void give_back(void* memory) {
    Shelf& shelf = thread_shelf();
    if (!shelf.was_opened) [[unlikely]] {
      thread_local const Owner owner;
    }
    if (shelf.room == 0) return ::operator delete(memory);
    --shelf.room;
    shelf.first = new (memory) Block{shelf.first};
  }

 private:
#if C10_ASAN_ENABLED
  static constexpr size_t kMostBlocks = 0;  // a kept block would hide a use after its object is gone
#else
  static constexpr size_t kMostBlocks = 4096;
#endif

  struct Block {
    Block* next;
  };
  static_assert(kBytes >= sizeof(Block));

  /// It has no destructor, as static and thread-local tensors may be freed after its Owner.
  struct Shelf {
    Block* first = nullptr;
    size_t room = 0;
    bool was_opened = false;
  };

  struct Owner {
    Owner() { thread_shelf() = {.room = kMostBlocks, .was_opened = true}; }
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() {
      Shelf& shelf = thread_shelf();
      shelf.room = 0;
      while (shelf.first != nullptr) ::operator delete(std::exchange(shelf.first, shelf.first->next));
    }
  };

  static Shelf& thread_shelf() {
    constinit thread_local Shelf shelf;
    return shelf;
  }
};

}  // namespace fakecheck::fake
