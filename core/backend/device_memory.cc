#include "core/backend/device_memory.h"

#include <algorithm>

namespace splatkiln {

DeviceMemory& DeviceMemory::OfProcess() {
  static auto* const memory = new DeviceMemory;  // Jobs' threads may outlive statics.
  return *memory;
}

void DeviceMemory::Limit(size_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = room_ = bytes;
}

size_t DeviceMemory::Room(size_t free) {
  const std::lock_guard lock(mutex_);
  // The driver needs some for the kernels, and rounds each allocation up.
  return room_ = std::min(limit_, (free + used_) / 8 * 7);
}

bool DeviceMemory::Take(size_t bytes, size_t held, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  given_.wait_for(lock, patience, [&] { return used_ + bytes <= room_ || used_ == held; });
  // Alone, a job may keep to its plan although another process has since taken some of the card.
  if (used_ + bytes > (used_ == held ? limit_ : room_)) return false;
  used_ += bytes;
  return true;
}

void DeviceMemory::Give(size_t bytes) {
  const std::lock_guard lock(mutex_);
  used_ -= bytes;
  given_.notify_all();
}

}  // namespace splatkiln
