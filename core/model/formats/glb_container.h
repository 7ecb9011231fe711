#pragma once

#include <cstdint>
#include <string>

#include "common/bytes.h"
#include "core/math/vec.h"

namespace splatkiln {

inline constexpr size_t kGlbHeaderBytes = 12, kGlbChunkHeaderBytes = 8;

// All of a .glb that comes before its binary data, whose size is a multiple of four. The whole
// file must be under 4 GiB.
inline std::string GlbHead(std::string json, size_t binary_bytes) {
  json.resize(CeilDiv<size_t>(json.size(), 4) * 4, ' ');
  const size_t total = kGlbHeaderBytes + 2 * kGlbChunkHeaderBytes + json.size() + binary_bytes;
  std::string head = "glTF";
  for (const size_t word : {size_t{2}, total, json.size()}) AppendBytes<uint32_t>(head, word);
  head += "JSON" + json;
  AppendBytes<uint32_t>(head, binary_bytes);
  return head.append("BIN\0", 4);
}

}  // namespace splatkiln
