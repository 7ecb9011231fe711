#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"

struct mg_connection;
struct mg_context;

namespace splatkiln {

struct Page {
  std::string html;
  std::filesystem::path folder;  // Of the files that it asks for, if any.
};

// Serves one page on loopback. Its address cannot be guessed, which keeps out the machine's other
// users and the web sites that the browser has open.
class PageServer {
 public:
  // Port 0 is any free one.
  static absl::StatusOr<std::unique_ptr<PageServer>> Start(int port, Page page);
  ~PageServer();

  const std::string& url() const { return url_; }
  void Replace(Page page);

 private:
  int Answer(mg_connection* connection);

  mg_context* context_ = nullptr;
  std::string path_, url_;
  std::mutex mutex_;
  std::shared_ptr<const Page> page_;
};

}  // namespace splatkiln
