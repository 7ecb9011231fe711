#include "core/model/levels/merge.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <numeric>

#include "common/parallel.h"
#include "core/model/edits.h"
#include "core/model/layout.h"
#include "core/model/packing.h"

namespace splatkiln {
namespace {

// What Gaussians of these standard deviations hide, up to a factor.
float AreaOf(Vec3f s) { return Length(Vec3f{s.x * s.y, s.y * s.z, s.z * s.x}); }

// Some Gaussians, as one.
struct Cluster {
  Vec3f center, color;
  float size;  // The root mean square distance from the centre.
  float mass;  // Opacity times area.
  uint32_t first;
};

// Goes with the squared error in a picture of the two as one.
float MergingCost(const Cluster& a, const Cluster& b) {
  const Vec3f apart = a.center - b.center, tint = a.color - b.color;
  const float reach = Dot(apart, apart) + Square(a.size - b.size);
  const float smaller = Square(Min(a.size, b.size));
  return a.mass / (a.mass + b.mass) * b.mass *
         (reach / (reach + 4 * smaller) + 4 * Dot(tint, tint)) * (1 + reach / (4 * smaller));
}

Cluster Merged(const Cluster& a, const Cluster& b) {
  const float share = b.mass / (a.mass + b.mass);
  const Vec3f apart = b.center - a.center;
  return {a.center + apart * share, a.color + (b.color - a.color) * share,
          std::sqrt(std::lerp(Square(a.size), Square(b.size), share) +
                    share * (1 - share) * Dot(apart, apart)),
          a.mass + b.mass, a.first};
}

// Merges some of the cheapest pairs, and no more than `most`. A Gaussian that joins an earlier one
// notes that in `joined`.
void MergeCheapest(size_t most, std::vector<Cluster>& clusters, std::vector<uint32_t>& joined) {
  constexpr size_t kReach = 12;
  struct Pair {
    float cost;
    uint32_t first, second;
  };
  std::vector<Pair> pairs;
  for (uint32_t a = 0; a + 1 < clusters.size(); ++a) {
    Pair best = {INFINITY, a, a + 1};
    for (uint32_t b = a + 1; b < Min(a + kReach, clusters.size()); ++b) {
      if (const float cost = MergingCost(clusters[a], clusters[b]); cost < best.cost)
        best = {cost, a, b};
    }
    pairs.push_back(best);
  }
  std::ranges::sort(pairs, {}, &Pair::cost);
  pairs.resize(CeilDiv<size_t>(pairs.size(), 2));
  std::vector<bool> taken(clusters.size());
  for (const auto& [cost, a, b] : pairs) {
    if (taken[a] || taken[b] || most == 0) continue;
    taken[a] = taken[b] = true;
    joined[clusters[b].first] = clusters[a].first;
    clusters[a] = Merged(clusters[a], clusters[b]);
    --most;
  }
  std::erase_if(clusters, [&](const Cluster& one) { return joined[one.first] != one.first; });
}

void SetShape(const Eigen::Matrix3d& covariance, float mass, Model& model, size_t i) {
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> solver;
  solver.computeDirect(covariance);
  const auto axis = [&](int k) {
    const auto column = solver.eigenvectors().col(k);
    return Vec3d{column.x(), column.y(), column.z()}.As<float>();
  };
  const Eigen::Vector3d& variances = solver.eigenvalues();
  const auto deviation = [&](int k) {
    return float(std::sqrt(Max(variances[k], 1e-8 * variances[2] + 1e-60)));
  };
  const Vec3f scale = {deviation(0), deviation(1), deviation(2)};
  model.rotation[i] =
      RotationQuaternion(Mat3f{axis(0), axis(1), Cross(axis(0), axis(1))}.Transposed());
  model.log_scale[i] = Map(scale, [](float s) { return std::log(s); });
  SetLinearOpacity(model, i, mass / Max(AreaOf(scale), 1e-30F));
}

}  // namespace

Model Halved(const Model& model) {
  std::vector<Cluster> clusters(model.size());
  std::vector<float> masses(model.size());
  for (uint32_t i = 0; i < model.size(); ++i) {
    const Vec3f scale = Exp(model.log_scale[i]);
    masses[i] = Clamp(Sigmoid(model.opacity_logit[i]) * AreaOf(scale), 1e-30F, 1e30F);
    clusters[i] = {model.position[i], BaseColor(model, i), Length(scale), masses[i], i};
  }
  std::vector<uint32_t> joined(model.size());
  std::iota(joined.begin(), joined.end(), 0);
  const size_t count = CeilDiv<size_t>(model.size(), 2), terms = model.sh_count();
  while (clusters.size() > count) MergeCheapest(clusters.size() - count, clusters, joined);

  Model half = {model.sh_degree, model.antialiased, model.offset};
  half.Resize(count);
  std::vector<Eigen::Matrix3d> covariances(count, Eigen::Matrix3d::Zero());
  const auto as_eigen = [](Vec3f v) { return Eigen::Vector3d(v.x, v.y, v.z); };
  // `joined` turns into each Gaussian's place in `half`.
  for (uint32_t i = 0, next = 0; i < model.size(); ++i) {
    const uint32_t to = joined[i] = joined[i] == i ? next++ : joined[joined[i]];
    const float share = masses[i] / clusters[to].mass;
    const Mat3f axes = RotationMatrix(model.rotation[i]).Transposed();
    const Vec3f scale = Exp(model.log_scale[i]);
    for (const Vec3f arm : {axes.x * scale.x, axes.y * scale.y, axes.z * scale.z,
                            model.position[i] - clusters[to].center}) {
      covariances[to] += share * as_eigen(arm) * as_eigen(arm).transpose();
    }
    for (size_t k = 0; k < terms; ++k) half.sh[to * terms + k] += model.sh[i * terms + k] * share;
  }
  for (size_t i = 0; i < count; ++i) {
    half.position[i] = clusters[i].center;
    SetShape(covariances[i], clusters[i].mass, half, i);
  }
  return half;
}

Model Sketched(const Model& model, size_t most) {
  constexpr size_t kCell = 1 << 13;
  const std::vector<uint32_t> order = SpatialOrder(model);
  std::vector<Model> cells(CeilDiv(order.size(), kCell));
  const auto sketch_cell = [&](size_t n) {
    const auto rest = std::span(order).subspan(n * kCell);
    Model cell = Picked(model, rest.first(Min(kCell, rest.size())));
    LowerShDegree(cell, 0);
    for (size_t count = model.size(); count > most; count /= 2) cell = Halved(cell);
    cells[n] = std::move(cell);
  };
  ParallelFor(cells.size(), sketch_cell, 1);
  Model sketch = {0, model.antialiased, model.offset};
  for (const Model& cell : cells) Append(sketch, cell);
  return sketch;
}

}  // namespace splatkiln
