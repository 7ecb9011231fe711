// What the programs agree on about a model in levels of detail.
#pragma once

#include <cstddef>

namespace splatkiln {

inline constexpr const char* kLodFolder = "lod";  // Within a result.
inline constexpr const char* kLodMetaName = "lod-meta.json";
inline constexpr const char* kLodPageName = "viewer.html";

// `view` and links stream a model of more Gaussians than this, which is about 50 MB.
inline constexpr size_t kMostGaussiansInPage = 3'000'000;

}  // namespace splatkiln
