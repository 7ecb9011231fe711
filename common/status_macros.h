#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

#define SPLATKILN_JOIN_TOKENS(a, b) a##b
#define SPLATKILN_JOIN(a, b) SPLATKILN_JOIN_TOKENS(a, b)

// ASSIGN_OR_RETURN(auto value, FunctionReturningStatusOr());
#define ASSIGN_OR_RETURN(target, ...)                                                             \
  auto SPLATKILN_JOIN(result_, __LINE__) = (__VA_ARGS__);                                         \
  if (!SPLATKILN_JOIN(result_, __LINE__).ok()) return SPLATKILN_JOIN(result_, __LINE__).status(); \
  target = *std::move(SPLATKILN_JOIN(result_, __LINE__)) /* NOLINT(bugprone-macro-parentheses) */
