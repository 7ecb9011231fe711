#include "client/page_server.h"

#include <civetweb.h>

#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "common/files.h"

namespace splatkiln {

absl::StatusOr<std::unique_ptr<PageServer>> PageServer::Start(int port, Page page) {
  auto server = std::make_unique<PageServer>();
  server->Replace(std::move(page));
  std::random_device random;
  server->path_ = absl::StrFormat("/%08x%08x%08x%08x/", random(), random(), random(), random());
  const std::string address = absl::StrCat("127.0.0.1:", port);
  std::array<const char*, 5> options = {"listening_ports", address.c_str(), "num_threads", "4"};
  mg_callbacks callbacks{};
  callbacks.begin_request = [](mg_connection* connection) {
    return static_cast<PageServer*>(mg_get_request_info(connection)->user_data)->Answer(connection);
  };
  server->context_ = mg_start(&callbacks, server.get(), options.data());
  mg_server_port bound{};
  if (server->context_ == nullptr || mg_get_server_ports(server->context_, 1, &bound) != 1) {
    return absl::FailedPreconditionError(
        absl::StrCat(address, ": cannot listen there. Choose another --port, or leave it out."));
  }
  server->url_ = absl::StrCat("http://127.0.0.1:", bound.port, server->path_);
  return server;
}

PageServer::~PageServer() {
  if (context_ != nullptr) mg_stop(context_);
}

void PageServer::Replace(Page page) {
  const std::lock_guard lock(mutex_);
  page_ = std::make_shared<const Page>(std::move(page));
}

int PageServer::Answer(mg_connection* connection) {
  constexpr int kOk = 200, kNotFound = 404;
  const mg_request_info& request = *mg_get_request_info(connection);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Page> page = page_;
  lock.unlock();
  absl::string_view name = request.local_uri == nullptr ? "" : request.local_uri;
  const bool ours = absl::ConsumePrefix(&name, path_);
  if (ours && name.empty()) {
    mg_send_http_ok(connection, "text/html; charset=utf-8", std::ssize(page->html));
    if (request.request_method != std::string("HEAD"))
      mg_write(connection, page->html.data(), page->html.size());
    return kOk;
  }
  const auto file = ours && !page->folder.empty() ? ResolveWithin(page->folder, std::string(name))
                                                  : absl::NotFoundError("");
  if (!file.ok() || (file->extension() != ".json" && file->extension() != ".webp")) {
    mg_send_http_error(connection, kNotFound, "Open the address that splatkiln printed.");
    return kNotFound;
  }
  mg_send_file(connection, file->c_str());
  return kOk;
}

}  // namespace splatkiln
