#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/child_process.h"

namespace splatkiln {

// A child program that is fed through its standard input. If it fails, the error holds what it
// said.
class FedProgram {
 public:
  static absl::StatusOr<FedProgram> Start(const std::vector<std::string>& command);

  absl::Status Feed(std::initializer_list<std::string_view> parts);
  // Ends the input, waits, and returns the standard output.
  absl::StatusOr<std::string> Finish();

 private:
  std::string name_;
  Descriptor input_, output_, error_;
  std::unique_ptr<ChildProcess> child_;
};

}  // namespace splatkiln
