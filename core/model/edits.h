// Changes to a finished model. Coordinates are the capture's, the model's offset included.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "core/model/cameras.h"
#include "core/model/model.h"

namespace splatkiln {

using ShMatrix = std::array<std::array<float, kMaxShCount>, kMaxShCount>;

// Turns and scales about the origin, then moves.
struct Similarity {
  Quatd rotation{1, 0, 0, 0};
  double scale = 1;
  Vec3d translation{};

  Vec3d Apply(Vec3d point) const;
  Camera Apply(const Camera& camera) const;  // Sees the moved model as `camera` saw the original.
  Similarity Then(const Similarity& next) const;
  Similarity Inverse() const;
  bool IsIdentity() const;
};

// Within the rounding of a file's numbers. False for a mirror image and for NaN.
bool IsRotation(const Mat3d& matrix);
// The shortest turn between two directions, neither of them zero.
Quatd RotationBetween(Vec3d from, Vec3d to);

// Turns the SH too, so that colours follow the model.
void Transform(Model& model, const Similarity& similarity);
void Transform(std::vector<NamedCamera>& cameras, const Similarity& similarity);

// Keeps the order. `keep` is called on all cores, before anything changes.
void KeepIf(Model& model, absl::FunctionRef<bool(size_t)> keep);

// Marks the `count` highest scores with 1.
std::vector<uint8_t> MarkHighest(std::span<const float> scores, size_t count);

// Copies of the listed Gaussians, in that order.
Model Picked(const Model& model, std::span<const uint32_t> indices);
// The two have one offset. `model` keeps its SH degree.
void Append(Model& model, const Model& more);

// Does nothing if the degree is that low already.
void LowerShDegree(Model& model, int degree);

}  // namespace splatkiln
