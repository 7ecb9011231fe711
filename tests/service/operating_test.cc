// Credentials, confinement, logs, metrics and health.
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/files.h"
#include "tests/service/cluster.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class OperatingTest : public ClusterTest {
 protected:
  // Makes NAME.pem and NAME.key, signed by `issuer` or else by itself.
  void MakeCertificate(const std::string& name, const std::string& issuer = "") const {
    Words command = {"openssl",
                     "req",
                     "-x509",
                     "-newkey",
                     "ec",
                     "-pkeyopt",
                     "ec_paramgen_curve:P-256",
                     "-nodes",
                     "-subj",
                     "/CN=" + name,
                     "-out",
                     Pem(name),
                     "-keyout",
                     Key(name)};
    if (!issuer.empty()) {
      command = Join(command, {"-CA", Pem(issuer), "-CAkey", Key(issuer), "-addext",
                               "subjectAltName=IP:127.0.0.1"});
    }
    OutputOf(command);
  }
  std::string Pem(const std::string& name) const { return folder_ / (name + ".pem"); }
  std::string Key(const std::string& name) const { return folder_ / (name + ".key"); }

  Process& StartTlsServer(const Words& flags) {
    MakeCertificate("authority");
    MakeCertificate("server", "authority");
    Process& server = StartServer(Join({"--listen=127.0.0.1:0", "--tls-server-cert", Pem("server"),
                                        "--tls-server-key", Key("server")},
                                       flags));
    servers_ = Lines(server.out()).at(0);
    return server;
  }

  static std::string MetricsAddress(const Process& process) {
    const std::string lead = "/metrics on port ";
    WaitUntil("it serves metrics", [&] { return absl::StrContains(process.err(), lead); });
    const std::string log = process.err();
    return absl::StrCat("127.0.0.1:", std::stoi(log.substr(log.find(lead) + lead.size())));
  }

  // Calls a method that the project has no generated code for.
  std::string CallRaw(const std::string& method, const std::string& request) const {
    grpc::GenericStub stub(Must(Connection::Open({.server = servers_})).channel());
    grpc::ClientContext context;
    grpc::Slice slice(request);
    const grpc::ByteBuffer sent(&slice, 1);
    grpc::ByteBuffer received;
    std::promise<grpc::Status> done;
    stub.UnaryCall(&context, method, {}, &sent, &received,
                   [&](const grpc::Status& status) { done.set_value(status); });
    Must(FromGrpc(done.get_future().get()));
    Must(FromGrpc(received.DumpToSingleSlice(&slice)));
    return {slice.begin(), slice.end()};
  }
};

TEST_F(OperatingTest, AnOpenAddressNeedsTlsAndCredentials) {
  PutFile(folder_ / "tokens", "admin root 0123456789abcdef\n");
  const Words server = {SiblingProgram("splatkiln-server"), "--listen=0.0.0.0:0", "--output-dir",
                        output(), "--metrics-listen=off"};
  for (const Words& flags : {Words{}, Words{"--tokens", folder_ / "tokens"},
                             Words{"--tls-server-cert=a", "--tls-server-key=b"}}) {
    const Finished run = RunProgram(Join(server, flags));
    EXPECT_EQ(run.code, 2);
    EXPECT_THAT(run.err, HasSubstr("can be reached from other machines"));
  }
}

TEST_F(OperatingTest, TokensKeepOwnersAndWorkersApartAndOutOfLogs) {
  const std::string secret = "-0123456789abcdef";
  std::string tokens = "# Saved on Windows.\r\n";
  for (const auto& [role, name] :
       {std::pair("client", "ann"), {"client", "bob"}, {"admin", "root"}, {"worker", "gpu"}}) {
    absl::StrAppend(&tokens, role, "\t", name, " ", name, secret, "\r\n");
    PutFile(folder_ / name, name + secret + "\r\n");
  }
  PutFile(folder_ / "tokens", tokens);
  StartTlsServer({"--tokens", folder_ / "tokens"});
  const auto as = [&](const std::string& name, const Words& arguments) {
    return Cli(Join(arguments, {"--tls-ca", Pem("authority")}),
               {"SPLATKILN_TOKEN=" + name + secret});
  };

  EXPECT_THAT(Cli({"list"}).err, HasSubstr("cannot reach"));
  EXPECT_THAT(Cli({"list", "--tls-ca", Pem("authority")}).err, HasSubstr("needs a token"));
  EXPECT_THAT(as("eve", {"list"}).err, HasSubstr("not known"));
  EXPECT_THAT(as("gpu", {"list"}).err, HasSubstr("worker's credential"));
  const Process& impostor =
      StartWorker({"--tls-ca", Pem("authority"), "--token-file", folder_ / "ann"});
  EXPECT_EQ(impostor.Wait(), 1);

  StartWorker({"--tls-ca", Pem("authority"), "--token-file", folder_ / "gpu"});
  const std::string id = Lines(as("ann", {"submit", scene(), "-l", "script=quick"}).out).at(0);
  EXPECT_EQ(as("ann", {"wait", id}).code, 0);
  EXPECT_THAT(as("bob", {"status", id}).err, HasSubstr("no job has the id"));
  EXPECT_THAT(as("bob", {"list"}).out, Not(HasSubstr(id)));
  EXPECT_THAT(as("root", {"list"}).out, AllOf(HasSubstr(id), HasSubstr("ann")));
  for (const Process& process : processes_) EXPECT_THAT(process.err(), Not(HasSubstr(secret)));
}

TEST_F(OperatingTest, ClientCertificatesNameTheirRole) {
  StartTlsServer({"--tls-client-ca", Pem("authority")});
  MakeCertificate("client:ann", "authority");
  MakeCertificate("worker:gpu", "authority");
  MakeCertificate("admin:eve");
  const auto identity = [&](const std::string& name) {
    return Words{"--tls-ca", Pem("authority"), "--tls-cert", Pem(name), "--tls-key", Key(name)};
  };
  StartWorker(identity("worker:gpu"));
  const Finished run =
      Cli(Join({"run", scene(), "-o", folder_ / "out", "-l", "script=quick", "--json"},
               identity("client:ann")));
  EXPECT_EQ(nlohmann::json::parse(run.out)["owner"], "ann");
  EXPECT_EQ(Cli(Join({"list"}, identity("admin:eve"))).code, 1);
  EXPECT_EQ(Cli({"list", "--tls-ca", Pem("authority")}).code, 1);
}

TEST_F(OperatingTest, ALinkInASceneCannotLeaveTheDataRoot) {
  StartServer();
  StartWorker();
  fs::rename(scene() / "images", folder_ / "private");
  fs::create_directory_symlink(folder_ / "private", scene() / "images");
  const v1::Job job = WaitUntilEnded(Submit(Spec("")));
  EXPECT_EQ(job.error().code(), static_cast<int>(absl::StatusCode::kPermissionDenied));
}

TEST_F(OperatingTest, AWorkerWithoutItsMountsLeavesAndOneMayHaveThemElsewhere) {
  StartServer({"--max-attempts=1"});
  const Process& lost = StartWorker({"--output-dir", folder_ / "mount"});
  const std::string id = Submit(Spec("", 1));
  EXPECT_EQ(lost.Wait(), 1);
  EXPECT_THAT(lost.err(), HasSubstr("--output-dir"));
  EXPECT_EQ(Get(id).state(), v1::Job::QUEUED);

  fs::create_directory_symlink(output(), folder_ / "mount");
  fs::copy(folder_ / "data", folder_ / "mirror", fs::copy_options::recursive);
  RemoveTree(scene() / "sparse");
  StartWorker({"--output-dir", folder_ / "mount", "--data-root", folder_ / "mirror"});
  EXPECT_EQ(WaitUntilEnded(id).state(), v1::Job::SUCCEEDED);
}

TEST_F(OperatingTest, JsonLogLinesCarryTheJobId) {
  StartServer({"--log-format=json"});
  StartWorker({"--log-format=json", "--name=a \"quoted\"\nname"});
  const std::string id = WaitUntilEnded(Submit(Spec("quick"))).id();
  for (const Process& process : processes_) {
    int about_the_job = 0;
    for (const std::string& line : Lines(process.err())) {
      about_the_job += nlohmann::json::parse(line).value("job", "") == id ? 1 : 0;
    }
    EXPECT_GT(about_the_job, 0);
  }
}

TEST_F(OperatingTest, AnswersHealthAndReflectionAndStopsCleanly) {
  const Process& server = StartServer();
  EXPECT_EQ(CallRaw("/grpc.health.v1.Health/Check", ""), "\x08\x01");  // status: SERVING
  const auto describe = [&](const std::string& symbol) {
    const std::string file_containing_symbol = {'\x22', static_cast<char>(symbol.size())};
    return CallRaw("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                   file_containing_symbol + symbol);
  };
  EXPECT_THAT(describe("splatkiln.v1.JobService"), HasSubstr("SubmitJobs"));
  EXPECT_THAT(describe("grpc.health.v1.Health"), HasSubstr("NOT_SERVING"));
  server.Signal(SIGTERM);
  EXPECT_EQ(server.Wait(), 0);
}

std::string FreeLoopbackAddress() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  EXPECT_EQ(bind(probe.get(), generic, size) | getsockname(probe.get(), generic, &size), 0);
  return absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
}

TEST_F(OperatingTest, PrometheusScrapesBothProgramsAndFindsNoFault) {
  const std::string server = MetricsAddress(StartServer({"--metrics-listen=127.0.0.1:0"}));
  const std::string worker =
      MetricsAddress(StartWorker({"--metrics-listen=127.0.0.1:0", "--max-jobs=1"}));
  WaitUntilEnded(Submit(Spec("quick")));
  v1::JobSpec training = Spec("", 1'000'000);
  training.mutable_options()->set_max_gaussians(500);
  WaitUntilComputing(Submit(training));
  Submit(Spec("quick"));

  PutFile(folder_ / "prometheus.yml",
          absl::StrFormat("scrape_configs: [{job_name: splatkiln, scrape_interval: 1s, "
                          "static_configs: [{targets: ['%s', '%s']}]}]",
                          server, worker));
  const std::string address = FreeLoopbackAddress();
  const Process prometheus({"prometheus", "--config.file", folder_ / "prometheus.yml",
                            "--storage.tsdb.path", folder_ / "tsdb", "--web.listen-address",
                            address});
  for (const char* query :
       {"sum(up) == 2", "splatkiln_queued_jobs == 1", "splatkiln_queue_age_seconds > 0",
        "splatkiln_jobs_ended_total{outcome='succeeded'} == 1",
        "splatkiln_workers{state='busy'} == 1",
        "splatkiln_job_phase_duration_seconds_count{phase='queued'} == 2",
        "splatkiln_rpc_requests_total{method='SubmitJobs', code='OK'} == 3",
        "splatkiln_worker_steps_per_second > 0", "splatkiln_worker_loss > 0",
        "splatkiln_worker_gaussians > 0", "splatkiln_worker_device_memory_bytes > 0"}) {
    WaitUntil(query, [&] {
      return absl::StrContains(
          RunProgram({"promtool", "query", "instant", "http://" + address, query}).out, "=>");
    });
  }
  const std::string manual = Must(ReadWholeFile(DOCS "/metrics.md"));
  for (const std::string& target : {server, worker}) {
    const std::string page = OutputOf({"curl", "--fail", "--noproxy", "*", target + "/metrics"});
    PutFile(folder_ / "page", page);
    const Finished check =
        RunProgram({"sh", "-c", R"(promtool check metrics < "$0")", folder_ / "page"});
    EXPECT_EQ(check.code, 0) << check.out << check.err;
    for (const std::string& line : Lines(page)) {
      if (!line.starts_with("# TYPE splatkiln")) continue;
      const std::string name = line.substr(7, line.rfind(' ') - 7);
      EXPECT_TRUE(absl::StrContains(manual, "`" + name + "`")) << name;
    }
  }
}

}  // namespace
}  // namespace splatkiln
