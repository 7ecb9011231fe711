// Every large allocation asks for huge pages. Faulting photos and models in by small ones takes
// longer than filling them, and keeps threads waiting for each other in the kernel.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>

void* operator new(size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  void* const memory = std::malloc(std::max<size_t>(size, 1));
  if (memory == nullptr) throw std::bad_alloc();
  if (void* start = memory; std::align(kHugePage, kHugePage, start, size) != nullptr)
    madvise(start, size, MADV_HUGEPAGE);
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
