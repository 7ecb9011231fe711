#include "common/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

std::vector<char*> NullTerminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<Pipe> Pipe::Open() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot open a pipe");
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string ReadToEnd(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (count <= 0) return text;
    text.append(buffer.data(), count);
  }
}

absl::StatusOr<std::unique_ptr<ChildProcess>> ChildProcess::Start(const Options& options) {
  const std::vector<char*> arguments = NullTerminated(options.command);
  const std::vector<char*> environment =
      options.environment ? NullTerminated(*options.environment) : std::vector<char*>();
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  const std::array<int, 3> streams = {options.input, options.output, options.error};
  ASSIGN_OR_RETURN(Pipe failure, Pipe::Open());
  const pid_t parent = getpid();

  // posix_spawn cannot ask for the signal at the parent's death.
  const pid_t pid = fork();
  if (pid == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    std::signal(SIGINT, SIG_DFL);  // A shell has background jobs ignore it.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    for (int i = 0; i < 3; ++i) dup2(streams[i] < 0 ? nothing.get() : streams[i], i);
    execvpe(arguments[0], arguments.data(), options.environment ? environment.data() : environ);
    const auto cause = static_cast<char>(errno);
    _exit(write(failure.write_end.get(), &cause, 1) == 1 ? 127 : 126);
  }
  const std::string context = absl::StrCat(options.command[0], ": cannot start the program");
  if (pid < 0) return absl::ErrnoToStatus(errno, context);
  std::unique_ptr<ChildProcess> child(new ChildProcess(pid));
  failure.write_end = Descriptor();
  const std::string cause = ReadToEnd(failure.read_end.get());
  if (!cause.empty()) return absl::ErrnoToStatus(static_cast<unsigned char>(cause[0]), context);
  return child;
}

ChildProcess::~ChildProcess() {
  Signal(SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
}

void ChildProcess::Signal(int signal) const { kill(-pid_, signal); }

int ChildProcess::Wait() const {
  // Left unreaped, so that Signal can never hit another process with the same id.
  siginfo_t info{};
  TEMP_FAILURE_RETRY(waitid(P_PID, pid_, &info, WEXITED | WNOWAIT));
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

std::filesystem::path SiblingProgram(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

}  // namespace splatkiln
