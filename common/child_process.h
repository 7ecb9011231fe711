#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace splatkiln {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

struct Pipe {
  static absl::StatusOr<Pipe> Open();

  Descriptor read_end;
  Descriptor write_end;
};

// Blocks until every writer has closed its end.
std::string ReadToEnd(int descriptor);

// A program in a process group of its own, so that the terminal's Ctrl-C reaches only its parent.
// It is killed with this object, and when the thread that started it ends.
class ChildProcess {
 public:
  struct Options {
    // The program, by path or by its name in PATH, and its arguments. No shell sees them.
    std::vector<std::string> command;
    // NAME=VALUE. Unset: this process's environment.
    std::optional<std::vector<std::string>> environment;
    // Descriptors for the standard streams; -1 is /dev/null.
    int input = -1;
    int output = -1;
    int error = -1;
  };

  // NOT_FOUND: there is no such program.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Start(const Options& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }
  // Signals the program and those that it started. Like Wait, it may be called from any thread.
  void Signal(int signal) const;
  // Returns the exit code, or 128 plus the number of the signal that ended the program.
  int Wait() const;

 private:
  explicit ChildProcess(pid_t pid) : pid_(pid) {}

  pid_t pid_;
};

// The program `name` in the folder of the running one.
std::filesystem::path SiblingProgram(const std::string& name);

}  // namespace splatkiln
