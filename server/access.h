// Who is calling.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"

namespace splatkiln {

enum class CallerRole { kClient, kAdmin, kWorker };

struct Caller {
  CallerRole role;
  std::string name;

  bool MaySee(const std::string& owner) const {
    return role == CallerRole::kAdmin || owner == name;
  }
};

struct Credentials {
  std::string authorization;  // The header of that name.
  std::string common_name;    // Of a verified client certificate: ROLE:NAME.
};

class Access {
 public:
  // `tokens_file` has lines of ROLE NAME TOKEN, and may be unnamed. Without it and without client
  // certificates, every caller is the one owner and may do anything.
  static absl::StatusOr<Access> Load(const std::string& tokens_file, bool takes_certificates);

  // UNAUTHENTICATED, or PERMISSION_DENIED for a credential of the other side.
  absl::StatusOr<Caller> Admit(const Credentials& credentials, bool worker_call) const;

 private:
  bool open_ = true;
  // By the token's digest, so that the time a look-up takes tells nothing of a token.
  std::unordered_map<std::string, Caller> callers_;
};

}  // namespace splatkiln
