// Taking a model apart, and putting one together.
#pragma once

#include <vector>

#include "absl/types/span.h"
#include "core/capture/scene.h"
#include "core/model/model.h"

namespace splatkiln {

// All have one SH degree. `whole` keeps its offset.
void AddPieces(std::vector<Model> pieces, Model& whole);

void KeepWithin(const Region<double>& region, Model& model);
void KeepInView(absl::Span<const View> views, Model& model);
// Drops the Gaussians that cover least, until no more than `count` are left.
void KeepStrongest(size_t count, Model& model);

}  // namespace splatkiln
