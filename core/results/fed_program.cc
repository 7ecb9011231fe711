#include "core/results/fed_program.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

std::string Contents(const Descriptor& file) {
  lseek(file.get(), 0, SEEK_SET);
  return ReadToEnd(file.get());
}

}  // namespace

absl::StatusOr<FedProgram> FedProgram::Start(const std::vector<std::string>& command) {
  FedProgram program;
  program.name_ = std::filesystem::path(command[0]).filename();
  // Unlike pipes, these files never fill, and a socket can be written without raising SIGPIPE.
  program.output_ = Descriptor(memfd_create("output", MFD_CLOEXEC));
  program.error_ = Descriptor(memfd_create("error", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (program.output_.get() < 0 || program.error_.get() < 0 ||
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot start ", program.name_));
  }
  program.input_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  ASSIGN_OR_RETURN(program.child_, ChildProcess::Start({.command = command,
                                                        .input = childs_end.get(),
                                                        .output = program.output_.get(),
                                                        .error = program.error_.get()}));
  return program;
}

absl::Status FedProgram::Feed(std::initializer_list<std::string_view> parts) {
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t sent = send(input_.get(), part.data(), part.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        part.remove_prefix(sent);
      } else if (errno != EINTR) {
        RETURN_IF_ERROR(Finish().status());
        return absl::FailedPreconditionError(absl::StrCat(name_, " stopped reading early."));
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> FedProgram::Finish() {
  constexpr size_t kMaxMessage = 1000;
  shutdown(input_.get(), SHUT_WR);
  const int code = child_->Wait();
  if (code == 0) return Contents(output_);
  return absl::FailedPreconditionError(
      absl::StrCat(name_, " failed with code ", code, ": ",
                   absl::StripAsciiWhitespace(Contents(error_).substr(0, kMaxMessage))));
}

}  // namespace splatkiln
