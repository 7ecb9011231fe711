#include "core/model/bytes.h"

#include <sys/mman.h>

namespace splatkiln {

Bytes::Bytes(size_t size) : data_(static_cast<char*>(::operator new(size))), size_(size) {
  // Faulting in small pages would take longer than filling them.
  constexpr size_t kHugePage = size_t{1} << 21;
  void* start = data_.get();
  if (std::align(kHugePage, kHugePage, start, size) != nullptr) madvise(start, size, MADV_HUGEPAGE);
}

}  // namespace splatkiln
