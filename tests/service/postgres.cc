#include <unistd.h>

#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/service/support.h"

namespace splatkiln {

Words TestPostgres::Command(const std::string& program) const {
  static const std::string programs = Lines(OutputOf({"pg_config", "--bindir"})).at(0);
  Words command = {"env", "--chdir", folder_.path(), programs + "/" + program};
  // PostgreSQL refuses to run as root.
  if (geteuid() != 0) return command;
  return Join(
      {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=keep"},
      command);
}

TestPostgres::TestPostgres() {
  if (geteuid() == 0) OutputOf({"chown", "nobody", folder_.path()});
  OutputOf(Join(Command("initdb"), {"--pgdata=data", "--username=kiln", "--auth=trust", "--no-sync",
                                    "--encoding=UTF8", "--no-locale"}));
  Start();
}

void TestPostgres::Start() {
  server_ = std::make_unique<Process>(
      Join(Command("postgres"), {"-D", "data", "-h", "", "-k", folder_.path()}));
  WaitUntil("PostgreSQL is up", [&] {
    return server_->err().find("ready to accept connections") != std::string::npos;
  });
}

void TestPostgres::Crash() {
  if (!server_) return;
  server_->Signal(SIGQUIT);  // No checkpoint: the next start recovers from the log.
  server_->Wait();
  server_.reset();
}

std::string TestPostgres::NewDatabase() {
  const std::string name = absl::StrCat("jobs", ++databases_);
  OutputOf(Join(Command("createdb"), {"--host", folder_.path(), "--username=kiln", name}));
  return absl::StrCat("postgresql://kiln@/", name, "?host=", folder_.path().string());
}

}  // namespace splatkiln
