#include "tests/service/support.h"

#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "common/atomic_file.h"
#include "common/files.h"

namespace splatkiln {

void WaitUntil(const std::string& what, const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Minutes(2);
  while (!condition()) {
    if (absl::Now() > deadline) throw std::runtime_error("waited in vain until " + what);
    absl::SleepFor(absl::Milliseconds(10));
  }
}

TestFolder::TestFolder() : path_(Must(MakeUniqueFolder("/tmp/kiln-test-"))) {}

TestFolder::~TestFolder() { RemoveTree(path_); }

Process::Process(const Words& command, const Words& variables) {
  Words environment = variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!absl::StartsWith(*variable, "SPLATKILN_")) environment.emplace_back(*variable);
  }
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  const Descriptor out(open((streams_ / "out").c_str(), kFlags, 0600));
  const Descriptor err(open((streams_ / "err").c_str(), kFlags, 0600));
  child_ = Must(ChildProcess::Start(
      {.command = command, .environment = environment, .output = out.get(), .error = err.get()}));
}

std::string Process::out() const { return Must(ReadWholeFile(streams_ / "out")); }

std::string Process::err() const { return Must(ReadWholeFile(streams_ / "err")); }

Finished RunProgram(const Words& command, const Words& variables) {
  const Process process(command, variables);
  const int code = process.Wait();
  return {code, process.out(), process.err()};
}

std::string OutputOf(const Words& command) {
  const Finished run = RunProgram(command);
  if (run.code != 0) throw std::runtime_error(absl::StrJoin(command, " ") + ": " + run.err);
  return run.out;
}

Words Join(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words Lines(const std::string& text) { return absl::StrSplit(text, '\n', absl::SkipEmpty()); }

void PutFile(const std::filesystem::path& path, const std::string& content) {
  Must(MakeFolders(path.parent_path()));
  Must(WriteFileAtomically(path, {content}));
}

}  // namespace splatkiln
