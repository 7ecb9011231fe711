#include "core/model/edits.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numbers>
#include <numeric>

#include "common/parallel.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

// Entry [j][k] is the integral of basis j at the turned direction times basis k. That is a
// polynomial of degree 6, for which four Gauss-Legendre heights by seven bearings are exact.
ShMatrix ShRotation(const Mat3d& rotation) {
  constexpr int kBearings = 7;
  constexpr double kStep = 2 * std::numbers::pi / kBearings;
  ShMatrix matrix{};
  for (const double root : {-1, 1}) {
    const double z = std::sqrt((3 + root * 2 * std::sqrt(1.2)) / 7);
    const double weight = kStep * (18 - root * std::sqrt(30)) / 36;
    const double ring = std::sqrt(1 - z * z);
    for (int i = 0; i < 2 * kBearings; ++i) {
      const Vec3d d = {ring * std::cos(i * kStep), ring * std::sin(i * kStep),
                       i < kBearings ? z : -z};
      const ShValues<double> before = ShBasis(d), after = ShBasis(rotation * d);
      for (int j = 0; j < kMaxShCount; ++j) {
        for (int k = 0; k < kMaxShCount; ++k) {
          matrix[j][k] += static_cast<float>(weight * after[j] * before[k]);
        }
      }
    }
  }
  return matrix;
}

void RotateSh(const ShMatrix& matrix, int degree, Vec3f* sh) {
  std::array<Vec3f, kMaxShCount> turned{};
  for (int band = 1; band <= degree; ++band) {
    for (int j = ShCount(band - 1); j < ShCount(band); ++j) {
      for (int k = ShCount(band - 1); k < ShCount(band); ++k) turned[j] += sh[k] * matrix[j][k];
    }
  }
  std::copy_n(turned.begin() + 1, ShCount(degree) - 1, sh + 1);
}

void CopyGaussian(const Model& from, size_t i, Model& to, size_t place) {
  to.position[place] = from.position[i];
  to.log_scale[place] = from.log_scale[i];
  to.rotation[place] = from.rotation[i];
  to.opacity_logit[place] = from.opacity_logit[i];
  std::copy_n(&from.sh[i * from.sh_count()], from.sh_count(), &to.sh[place * from.sh_count()]);
}

bool Turns(Quatd q) { return q.x != 0 || q.y != 0 || q.z != 0; }

}  // namespace

Vec3d Similarity::Apply(Vec3d point) const {
  return RotationMatrix(rotation) * point * scale + translation;
}

Camera Similarity::Apply(const Camera& camera) const {
  Camera moved = camera;
  moved.rotation = camera.rotation * RotationMatrix(rotation).Transposed();
  moved.translation = -(moved.rotation * Apply(camera.Center()));
  return moved;
}

Similarity Similarity::Then(const Similarity& next) const {
  return {next.rotation * rotation, next.scale * scale, next.Apply(translation)};
}

Similarity Similarity::Inverse() const {
  Similarity back = {{rotation.w, -rotation.x, -rotation.y, -rotation.z}, 1 / scale};
  back.translation = -back.Apply(translation);
  return back;
}

bool Similarity::IsIdentity() const {
  return !Turns(rotation) && scale == 1 && Length(translation) == 0;
}

bool IsRotation(const Mat3d& matrix) {
  constexpr double kTolerance = 0.02;
  return Length(Cross(matrix.x, matrix.y) - matrix.z) +
             Length(Cross(matrix.y, matrix.z) - matrix.x) + std::abs(Length(matrix.y) - 1) <
         kTolerance;
}

Quatd RotationBetween(Vec3d from, Vec3d to) {
  from = Normalized(from);
  Vec3d halfway = from + Normalized(to);
  if (Length(halfway) < 1e-9) {  // Opposite: any direction at right angles serves.
    halfway = Cross(from, std::abs(from.z) < 0.5 ? Vec3d{0, 0, 1} : Vec3d{1, 0, 0});
  }
  const Vec3d axis = Cross(from, halfway);
  return Normalized(Quatd{Dot(from, halfway), axis.x, axis.y, axis.z});
}

void Transform(Model& model, const Similarity& similarity) {
  if (similarity.IsIdentity() || model.size() == 0) return;
  // Floats place a model this many of its radii from the origin to within 1e-4 of one.
  constexpr double kMaxRadii = 1000;
  model.offset = similarity.Apply(model.offset);
  Vec3d shift{};
  if (Length(model.offset) < kMaxRadii * similarity.scale * Bulk(model).radius) {
    std::swap(shift, model.offset);
  }
  const Mat3d rotation = RotationMatrix(similarity.rotation);
  const ShMatrix sh_rotation = ShRotation(rotation);
  const auto [w, x, y, z] = Normalized(similarity.rotation);
  const Quatf turn = {float(w), float(x), float(y), float(z)};
  const auto growth = static_cast<float>(std::log(similarity.scale));
  const int turned_degree = Turns(similarity.rotation) ? model.sh_degree : 0;
  ParallelFor(model.size(), [&](size_t i) {
    model.position[i] =
        (rotation * model.position[i].As<double>() * similarity.scale + shift).As<float>();
    model.rotation[i] = turn * model.rotation[i];
    model.log_scale[i] += {growth, growth, growth};
    RotateSh(sh_rotation, turned_degree, &model.sh[i * model.sh_count()]);
  });
}

void Transform(std::vector<NamedCamera>& cameras, const Similarity& similarity) {
  for (NamedCamera& named : cameras) named.camera = similarity.Apply(named.camera);
}

void KeepIf(Model& model, absl::FunctionRef<bool(size_t)> keep) {
  std::vector<uint8_t> kept(model.size());
  ParallelFor(model.size(), [&](size_t i) { kept[i] = keep(i) ? 1 : 0; });
  size_t count = std::ranges::find(kept, 0) - kept.begin();
  for (size_t i = count; i < kept.size(); ++i) {
    if (kept[i] != 0) CopyGaussian(model, i, model, count++);
  }
  model.Resize(count);
}

std::vector<uint8_t> MarkHighest(std::span<const float> scores, size_t count) {
  std::vector<uint32_t> ranked(scores.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::nth_element(ranked, ranked.begin() + ptrdiff_t(count), std::greater(),
                           [&](uint32_t i) { return scores[i]; });
  std::vector<uint8_t> marks(ranked.size());
  for (size_t i = 0; i < count; ++i) marks[ranked[i]] = 1;
  return marks;
}

Model Picked(const Model& model, std::span<const uint32_t> indices) {
  Model picked = {model.sh_degree, model.antialiased, model.offset};
  picked.Resize(indices.size());
  ParallelFor(indices.size(), [&](size_t i) { CopyGaussian(model, indices[i], picked, i); });
  return picked;
}

void Append(Model& model, const Model& more) {
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  append(model.position, more.position);
  append(model.log_scale, more.log_scale);
  append(model.rotation, more.rotation);
  append(model.opacity_logit, more.opacity_logit);
  const size_t start = model.sh.size(), terms = model.sh_count();
  model.sh.resize(model.size() * terms);
  for (size_t i = 0; i < more.size(); ++i) {
    std::copy_n(&more.sh[i * more.sh_count()], Min(terms, more.sh_count()),
                &model.sh[start + i * terms]);
  }
}

void LowerShDegree(Model& model, int degree) {
  if (degree >= model.sh_degree) return;
  const size_t old_count = model.sh_count();
  model.sh_degree = degree;
  for (size_t i = 1; i < model.size(); ++i) {
    std::copy_n(&model.sh[i * old_count], model.sh_count(), &model.sh[i * model.sh_count()]);
  }
  model.Resize(model.size());
}

}  // namespace splatkiln
