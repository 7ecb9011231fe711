// The formats one by one, for formats.cc. Errors name the cause, and the caller adds the file.
// Encoders take a finite model that is not empty.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/bytes.h"
#include "core/model/cameras.h"
#include "core/model/formats/ply_file.h"
#include "core/model/model.h"

namespace splatkiln {

// Bounds what a small compressed file can make a reader allocate.
inline constexpr size_t kMaxGaussiansInFile = 100'000'000;
// Names Model::offset in the formats that have room for it.
inline constexpr const char* kOffsetKey = "splatkiln_offset";

struct Encoded {
  std::string head;
  Bytes body;
  std::vector<std::string> warnings;
};

absl::StatusOr<Encoded> EncodePly(const Model& model);
absl::StatusOr<Model> DecodePly(const PlyFile& file);

absl::StatusOr<Encoded> EncodeCompressedPly(const Model& model);
absl::StatusOr<Model> DecodeCompressedPly(const PlyFile& file);

absl::StatusOr<Encoded> EncodeSplat(const Model& model);
absl::StatusOr<Model> DecodeSplat(std::string_view bytes);

absl::StatusOr<Encoded> EncodeSpz(const Model& model);
absl::StatusOr<Model> DecodeSpz(std::string_view bytes);

absl::StatusOr<Encoded> EncodeSog(const Model& model, const std::vector<NamedCamera>& cameras);
absl::StatusOr<Model> DecodeSog(std::string_view bytes);
absl::StatusOr<Model> DecodeSogFolder(const std::filesystem::path& meta_json);
absl::StatusOr<Model> DecodeLod(const std::filesystem::path& meta_json);  // Its finest level.

absl::StatusOr<Encoded> EncodeGlb(const Model& model);
absl::StatusOr<Model> DecodeGlb(std::string_view bytes);

inline absl::Status Damaged(const std::string& cause) {
  return absl::InvalidArgumentError(cause + ". Copy or export the file again.");
}

}  // namespace splatkiln
