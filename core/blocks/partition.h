// Divides a capture into blocks, by a coarse model of it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/capture/scene.h"
#include "core/model/model.h"

namespace splatkiln {

struct Block {
  Region<double> region;  // What it gives to the result. The blocks' regions fill all of space.
  // That and a margin. Both sides of a cut are trained in detail, so that either half fits the
  // other block's.
  Region<double> focus;
  double share = 0;        // Of the coarse model, within the focus.
  double cover = 0;        // The share of its photos' pixels that show its region.
  std::vector<int> views;  // Indices into Scene::train, rising, and with all views of a photo.
};

// Blocks with about as many of the model's Gaussians each, since training has put those where the
// detail is. There are fewer than `count` if some would be seen by hardly any photo.
std::vector<Block> Partition(const Model& coarse, const Scene& scene, int count);

// The mean number of blocks that have a view, where there are so many `views`.
double BlocksPerView(const std::vector<Block>& blocks, size_t views);

// Whether few photos would show several blocks, as in a survey and unlike round one object. It goes
// by a model that is yet to be trained.
bool PhotosKeepToBlocks(Model seeds, const Scene& scene, int count);

std::string EncodeBlocks(const std::vector<Block>& blocks);
absl::StatusOr<std::vector<Block>> DecodeBlocks(std::string_view json);

}  // namespace splatkiln
