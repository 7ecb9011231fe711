#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model/model.h"
#include "tests/must.h"

namespace splatkiln {

// Runs a program to its successful end, and returns its standard output.
std::string OutputOf(const std::vector<std::string>& command);

class FolderTest : public testing::Test {
 protected:
  FolderTest();
  ~FolderTest() override;

  std::filesystem::path Path(const std::string& name) const { return folder_ / name; }
  std::filesystem::path Put(const std::string& name, const std::string& content) const;
  std::string Get(const std::string& name) const;

  std::vector<std::string> warnings_;

 private:
  std::filesystem::path folder_;
};

// The largest error that a format's steps allow for an ExampleModel.
struct Precision {
  const char* ending;
  float position, log_scale, axis, opacity, dc, sh;
};
std::ostream& operator<<(std::ostream& out, const Precision& precision);
std::vector<Precision> Precisions();
Precision PrecisionOf(const std::string& ending);

// Pairs Gaussians by position, since formats reorder them.
void ExpectSameGaussians(const Model& actual, Model expected, const Precision& precision);

}  // namespace splatkiln
