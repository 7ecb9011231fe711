// What the tests of the server, the worker and whole clusters share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/child_process.h"
#include "tests/must.h"

namespace splatkiln {

using Words = std::vector<std::string>;

template <typename T>
absl::StatusCode CodeOf(const absl::StatusOr<T>& result) {
  return result.status().code();
}

// Ends the test unless `condition` comes true within a minute or two.
void WaitUntil(const std::string& what, const std::function<bool()>& condition);

class TestFolder {
 public:
  TestFolder();
  TestFolder(const TestFolder&) = delete;
  TestFolder& operator=(const TestFolder&) = delete;
  ~TestFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// A running program whose output is kept. It sees no SPLATKILN_ variable but those in `variables`.
class Process {
 public:
  explicit Process(const Words& command, const Words& variables = {});

  void Signal(int signal) const { child_->Signal(signal); }
  int Wait() const { return child_->Wait(); }
  pid_t pid() const { return child_->pid(); }
  std::string out() const;
  std::string err() const;

 private:
  TestFolder streams_;
  std::unique_ptr<ChildProcess> child_;
};

struct Finished {
  int code;
  std::string out, err;
};
Finished RunProgram(const Words& command, const Words& variables = {});
// The standard output of a program that must succeed.
std::string OutputOf(const Words& command);

Words Join(Words first, const Words& second);
Words Lines(const std::string& text);
// Makes the folders above it too.
void PutFile(const std::filesystem::path& path, const std::string& content);

// A PostgreSQL of the test's own, on a socket in a temporary folder.
class TestPostgres {
 public:
  TestPostgres();
  ~TestPostgres() { Crash(); }

  // The URL of a new, empty database.
  std::string NewDatabase();
  void Start();
  void Crash();

 private:
  Words Command(const std::string& program) const;

  TestFolder folder_;
  std::unique_ptr<Process> server_;
  int databases_ = 0;
};

}  // namespace splatkiln
