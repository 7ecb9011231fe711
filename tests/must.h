// Unwraps a result in a test. An error throws, and so ends the test with its message.
#pragma once

#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"

namespace splatkiln {

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace splatkiln
