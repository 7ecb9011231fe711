#include "server/link_server.h"

#include <httplib.h>

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/child_process.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "common/telemetry/logging.h"
#include "proto/connection.h"
#include "server/links.h"
#include "server/result_page.h"
#include "server/urls.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

constexpr size_t kThreads = 64;  // A download has one to itself.
constexpr size_t kPieceBytes = 256 << 10;
constexpr time_t kStallSeconds = 30;

std::string MediaTypeOf(const fs::path& file) {
  static const std::map<fs::path, std::string> kTypes = {{".glb", "model/gltf-binary"},
                                                         {".html", "text/html; charset=utf-8"},
                                                         {".jpg", "image/jpeg"},
                                                         {".json", "application/json"},
                                                         {".mp4", "video/mp4"},
                                                         {".png", "image/png"},
                                                         {".txt", "text/plain; charset=utf-8"},
                                                         {".webp", "image/webp"}};
  const auto known = kTypes.find(file.extension());
  return known == kTypes.end() ? "application/octet-stream" : known->second;
}

// The library sends whatever range it is given, so this holds it to the file. An open end is -1.
// False if no byte of the file is in it.
bool FitRange(ssize_t size, httplib::Range& range) {
  auto& [first, last] = range;
  if (first < 0) {
    first = last < 0 ? 0 : size - std::min(last, size);
    last = size - 1;
  }
  if (last < 0 || last >= size) last = size - 1;
  return first < size;
}

// `ranges` is left with the one to send, if any.
absl::Status SendFile(const fs::path& path, const httplib::Request& request,
                      httplib::Ranges& ranges, httplib::Response& response) {
  const auto file = std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info {};
  if (fstat(file->get(), &info) != 0 || !S_ISREG(info.st_mode))
    return absl::NotFoundError(path.string());
  const std::string tag = absl::StrCat("\"", info.st_size, "-", info.st_mtime, "\"");
  response.set_header("ETag", tag);
  response.set_header("Accept-Ranges", "bytes");
  if (absl::StrContains(request.get_header_value("If-None-Match"), tag)) {
    response.status = 304;
    return absl::OkStatus();
  }
  // A server may answer any range with the whole.
  const bool changed =
      request.has_header("If-Range") && request.get_header_value("If-Range") != tag;
  if (ranges.size() > 1 || changed) ranges.clear();
  if (!ranges.empty() && !FitRange(info.st_size, ranges[0])) {
    response.status = 416;
    response.set_header("Content-Range", absl::StrCat("bytes */", info.st_size));
    return absl::OkStatus();
  }
  response.status = ranges.empty() ? 200 : 206;
  if (info.st_size == 0) return absl::OkStatus();
  response.set_content_provider(info.st_size, MediaTypeOf(path),
                                [file](size_t offset, size_t length, httplib::DataSink& sink) {
                                  std::string piece(std::min(length, kPieceBytes), '\0');
                                  const ssize_t count =
                                      pread(file->get(), piece.data(), piece.size(),
                                            static_cast<off_t>(offset));
                                  return count > 0 && sink.write(piece.data(), count);
                                });
  return absl::OkStatus();
}

absl::Status Get(const Links& links, const httplib::Request& request, httplib::Ranges& ranges,
                 httplib::Response& response) {
  ASSIGN_OR_RETURN(const Links::Target target, links.Open(request.path));
  if (target.file.empty() && !request.path.ends_with('/')) {
    // Mail programs drop the slash, and the page's own links need it.
    response.set_redirect(fs::path(request.path).filename().string() + "/");
    return absl::OkStatus();
  }
  if (target.file.empty()) {
    ASSIGN_OR_RETURN(const fs::path page, PageOf(links.storage(), target.job));
    return SendFile(page, request, ranges, response);
  }
  const fs::path folder = links.storage().output_dir() / target.job.output();
  absl::StatusOr<fs::path> path = ResolveWithin(folder, target.file);
  if (const auto levels = path.ok() ? std::nullopt : LevelsOf(links.storage(), target.job))
    path = ResolveWithin(*levels, target.file);
  if (!path.ok() || !IsPlainRelativePath(target.file)) return absl::NotFoundError(target.file);
  return SendFile(*path, request, ranges, response);
}

void Answer(const Links& links, const httplib::Request& request, httplib::Response& response) {
  // The library applies them to any response once this returns, and has no call to change them.
  httplib::Ranges& ranges = const_cast<httplib::Request&>(request).ranges;
  if (request.method != "GET" && request.method != "HEAD") {
    response.status = request.method == "OPTIONS" ? 204 : 405;
    response.set_header("Allow", "GET, HEAD, OPTIONS");
    response.set_header("Access-Control-Allow-Headers", "*");
    response.set_header("Access-Control-Max-Age", "86400");
  } else if (const absl::Status status = Get(links, request, ranges, response); !status.ok()) {
    // The status's own message would describe the server to a stranger.
    const bool absent = absl::IsNotFound(status);
    response.status = absent ? 404 : 503;
    response.set_content(
        absent ? "There is nothing here, or the link has expired.\n" : "One moment, please.\n",
        "text/plain");
    for (const char* header : {"Retry-After", "Refresh"}) {
      if (!absent) response.set_header(header, "2");
    }
  }
  if (response.status != 206) ranges.clear();
}

void Configure(httplib::Server& server, const Links& links) {
  server.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // An idle connection would hold a thread, and the body of a request is never read.
  server.set_keep_alive_max_count(1);
  server.set_write_timeout(kStallSeconds);
  server.set_tcp_nodelay(true);
  // The link is the credential. So any page may use it, none may learn it as a referrer, and a
  // browser asks before it reuses its copy.
  server.set_default_headers(
      {{"Access-Control-Allow-Origin", "*"},
       {"Access-Control-Expose-Headers", "Accept-Ranges, Content-Range, ETag"},
       {"Cache-Control", "private, no-cache"},
       {"Referrer-Policy", "no-referrer"},
       {"X-Content-Type-Options", "nosniff"},
       {"X-Robots-Tag", "noindex"}});
  server.set_pre_routing_handler([&links](const auto& request, auto& response) {
    Answer(links, request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
}

// Returns the port, or -1.
int Bind(httplib::Server& server, const std::string& host, int port) {
  int listener = -1;
  // The library's own options would let a second server share the port.
  server.set_socket_options([&listener](int socket) {
    const int on = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  const std::string bare(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
  if (port == 0) {
    port = server.bind_to_any_port(bare);
  } else if (!server.bind_to_port(bare, port)) {
    port = -1;
  }
  server.set_socket_options(nullptr);
  if (port >= 0) listen(listener, SOMAXCONN);  // The library's backlog is five.
  return port;
}

absl::Status CheckOptions(const LinkServerOptions& options, const std::string& host) {
  if (!IsLoopback(options.listen) && options.tls_cert.empty()) {
    return UsageError("--http-listen " + options.listen +
                      " can be reached from other machines, so it needs --tls-server-cert and "
                      "--tls-server-key");
  }
  if (options.public_url.empty() && (host == "0.0.0.0" || host == "[::]")) {
    return UsageError("--http-listen " + options.listen +
                      " is no address for a link. Add --public-url https://NAME:PORT");
  }
  return options.public_url.empty() ? absl::OkStatus()
                                    : CheckUrl("--public-url", options.public_url);
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> ServeLinks(const LinkServerOptions& options, Links& links) {
  if (options.listen == "off") return std::shared_ptr<void>();
  const size_t colon = options.listen.rfind(':');
  const std::string host = options.listen.substr(0, colon);
  int port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(options.listen.substr(colon + 1), &port) ||
      port < 0 || port > UINT16_MAX) {
    return UsageError("--http-listen takes HOST:PORT, or off");
  }
  RETURN_IF_ERROR(CheckOptions(options, host));
  const bool plain = options.tls_cert.empty();
  const std::shared_ptr<httplib::Server> server =
      plain
          ? std::make_shared<httplib::Server>()
          : std::make_shared<httplib::SSLServer>(options.tls_cert.c_str(), options.tls_key.c_str());
  Configure(*server, links);
  port = Bind(*server, host, port);
  if (port < 0) {
    return absl::UnavailableError(
        options.listen +
        ": cannot serve links there. Is the address in use, or the TLS key not valid?");
  }
  const std::string own_url = absl::StrCat(plain ? "http://" : "https://", host, ":", port);
  links.SetBase(options.public_url.empty()
                    ? own_url
                    : std::string(absl::StripSuffix(options.public_url, "/")));
  Log(LogLevel::kInfo, "serving links on " + own_url);
  const auto thread = std::make_shared<std::thread>([server] { server->listen_after_bind(); });
  // Until it runs, it would not hear a stop.
  while (!server->is_running()) std::this_thread::yield();
  return std::shared_ptr<void>(server.get(), [server, thread](void*) {
    server->stop();
    thread->join();
  });
}

}  // namespace splatkiln
