#pragma once

#include <list>

#include "client/client.h"
#include "tests/service/support.h"

namespace splatkiln {

// Real servers and workers in a temporary folder, with a small generated scene in their data root.
// The workers are scripted_worker.cc's.
class ClusterTest : public testing::Test {
 protected:
  ClusterTest();
  ~ClusterTest() override;

  std::filesystem::path scene() const { return folder_ / "data/scene"; }
  std::filesystem::path output() const { return folder_ / "output"; }
  std::string Address(const std::string& server = "a") const;

  // Returns once it listens. Later flags win.
  Process& StartServer(const Words& flags = {}, const std::string& name = "a");
  Process& StartWorker(const Words& flags = {}, const Words& launcher = {});
  static void Kill(const Process& process);

  Client& client();
  // Runs splatkiln against the server.
  Finished Cli(const Words& arguments, const Words& variables = {}) const;

  // A job that follows a script of the worker's, or trains for real if there is none.
  static v1::JobSpec Spec(const std::string& script, int iterations = 30);
  std::string Submit(const v1::JobSpec& spec);
  void OpenGate() const { PutFile(scene() / "open", ""); }

  v1::Job Get(const std::string& id) { return Must(client().Get(id)); }
  v1::Job WaitUntilEnded(const std::string& id);
  v1::Job WaitUntilComputing(const std::string& id, int attempt = 1);
  std::string LogOf(const std::string& id);
  // The folders in the output directory, but for the server's own.
  Words Published() const;

  TestFolder folder_;
  std::string servers_ = Address();
  std::list<Process> processes_;
  std::unique_ptr<Client> client_;
};

}  // namespace splatkiln
