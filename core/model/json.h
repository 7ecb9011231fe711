// JSON for the formats that hold some. Include it from .cc files only: it is slow to compile.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/math/vec.h"

namespace splatkiln {

using Json = nlohmann::json;

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names.
template <typename T>
void to_json(Json& json, const Vec3<T>& v) {
  json = {v.x, v.y, v.z};
}
template <typename T>
void from_json(const Json& json, Vec3<T>& v) {
  v = {json.at(0).get<T>(), json.at(1).get<T>(), json.at(2).get<T>()};
}
// NOLINTEND(readability-identifier-naming)

// Returns read(parsed text). Bad syntax, and a key or type that `read` misses, become an error:
// "`what`: the cause. `fix`".
template <typename Read>
auto ReadJson(std::string_view text, const std::string& what, const std::string& fix, Read read)
    -> decltype(read(Json())) {
  try {
    return read(Json::parse(text));
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    const std::string cause = message.substr(message.find("] ") + 2, 200);
    return absl::InvalidArgumentError(what + ": " + cause + ". " + fix);
  }
}

// Bytes that are not UTF-8, as in some file names, are replaced.
inline std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace splatkiln
