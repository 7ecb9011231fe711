// Coarser forms of a model, for seeing it from afar.
#pragma once

#include "core/model/model.h"

namespace splatkiln {

// Half as many Gaussians, rounded up. Neighbours that are small and alike merge first, into one
// with their mean, spread and colour. Those near in the model's order must be near in space, and
// stay so. It runs on one core.
Model Halved(const Model& model);

// Any model, halved until about `most` Gaussians or fewer are left, and without its higher SH.
Model Sketched(const Model& model, size_t most);

}  // namespace splatkiln
