#include "core/mesh/palette.h"

#include <algorithm>

#include "common/parallel.h"

namespace splatkiln::meshing {
namespace {

template <typename Sightings>
Vec3f MeanColor(const Sightings& sightings) {
  Vec3f sum{};
  float total = 0;
  for (const auto& sighting : sightings) {
    sum += sighting.color * sighting.weight;
    total += sighting.weight;
  }
  return total > 0 ? sum * (1 / total) : sum;
}

}  // namespace

Palette::Palette(const Mesh& mesh, const Topology& topology, const Stage& stage, float tolerance)
    : mesh_(mesh),
      stage_(stage),
      tolerance_(tolerance),
      gains_(stage.maps.size(), {1, 1, 1}),
      weights_(mesh.vertices.size()),
      colors_(mesh.vertices.size()) {
  // Neighbours that agree on a normal agree on their photos, and few photos blur little.
  const std::vector<Vec3f> normals = VertexNormals(mesh, topology, /*smoothing=*/3);
  EvenOutExposure(normals);
  ParallelRanges(normals.size(), 512, [&](size_t begin, size_t end) {
    Sightings sightings;
    for (size_t vertex = begin; vertex < end; ++vertex) {
      LookFromAll(mesh.vertices[vertex], normals[vertex], sightings);
      Choose(vertex, sightings);
    }
  });
  SpreadColors(topology);
}

// Its weight says how surely the photo shows the point, and falls smoothly to zero.
Palette::Sighting Palette::Look(uint32_t map, Vec3f point, float tolerance) const {
  constexpr float kFeather = 0.04F;  // Of the picture, at its borders.
  constexpr float kSeenThrough =
      0.02F;  // Such a photo has the point's colour, or what lies behind.
  const DepthMap& own = stage_.maps[map];
  const Vec3f p = own.camera.ToCamera(point);
  const DepthPixel pixel = own.view().At(p);
  if (!pixel.known() || pixel.depth() == DepthPixel::Empty().depth()) return {};
  const float clearance = Clearance(pixel, p);
  const float match =
      Clamp(2 - 2 * std::abs(clearance) / tolerance, clearance > 0 ? kSeenThrough : 0, 1.F);
  if (match == 0) return {};
  const Vec2<float> at = own.camera.ToPixel(p);
  const float x = at.x / float(own.camera.width), y = at.y / float(own.camera.height);
  const float inward = Min(Min(x, 1 - x), Min(y, 1 - y));
  const Photo& photo = *own.photo;
  return {map, match * Min(inward / kFeather, 1.F),
          ColorAt(photo, {x * float(photo.width), y * float(photo.height)}) * gains_[map]};
}

// Weights go by the photo's pixels on a unit of the surface.
void Palette::LookFromAll(Vec3f point, Vec3f normal, Sightings& sightings) const {
  constexpr float kGrazing = 0.1F;  // A rough surface's normal is wrong by so much.
  const float tolerance = tolerance_ * Lattice::Stretch(point);
  sightings.clear();
  for (uint32_t map = 0; map < stage_.maps.size(); ++map) {
    const DepthMap& own = stage_.maps[map];
    Sighting sighting = Look(map, point, tolerance);
    if (sighting.weight == 0) continue;
    const Vec3f ray = own.camera.Center() - point;
    const float focal = own.camera.fx * float(own.photo->width) / float(own.camera.width);
    sighting.weight *= (Dot(ray, normal) / Length(ray) + kGrazing) * Square(focal) / Dot(ray, ray);
    if (sighting.weight > 0) sightings.push_back(sighting);
  }
}

// Scales each photo's channels in turn towards what all photos say of a sample of the vertices.
void Palette::EvenOutExposure(const std::vector<Vec3f>& normals) {
  constexpr size_t kSamples = 4000;
  constexpr int kRounds = 12;
  constexpr float kPrior = 200;  // As much as two sightings say that the gain is right.
  std::vector<Sightings> samples(Min(kSamples, normals.size()));
  const auto take = [&](size_t i) {
    const size_t vertex = i * normals.size() / samples.size();
    LookFromAll(mesh_.vertices[vertex], normals[vertex], samples[i]);
    for (Sighting& sighting : samples[i]) sighting.weight = 1;
  };
  ParallelFor(samples.size(), take, 64);
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Vec3f> shown(gains_.size(), {kPrior, kPrior, kPrior}), agreed = shown;
    for (const Sightings& sightings : samples) {
      const Vec3f mean = MeanColor(sightings);
      for (const Sighting& sighting : sightings) {
        shown[sighting.map] += sighting.color;
        agreed[sighting.map] += mean;
      }
    }
    std::vector<Vec3f> changes(gains_.size());
    for (size_t map = 0; map < gains_.size(); ++map) {
      for (int c = 0; c < 3; ++c) changes[map][c] = agreed[map][c] / shown[map][c];
      gains_[map] = gains_[map] * changes[map];
    }
    for (Sightings& sightings : samples) {
      for (Sighting& sighting : sightings) sighting.color = sighting.color * changes[sighting.map];
    }
  }
}

void Palette::Choose(size_t vertex, Sightings& sightings) {
  constexpr float kOddColor = 90;  // Farther from the others', it is a passer-by or a highlight.
  const Vec3f mean = MeanColor(sightings);
  for (Sighting& sighting : sightings)
    sighting.weight *= Clamp(2 - Length(sighting.color - mean) / kOddColor, 0.02F, 1.F);
  sightings.resize(Max<size_t>(sightings.size(), kSources + 1));
  std::ranges::partial_sort(sightings, sightings.begin() + kSources + 1, std::greater(),
                            &Sighting::weight);
  // A photo's weight has fallen to nothing by where the next best takes its place.
  const float next_best = 0.999F * sightings[kSources].weight;
  sightings.resize(kSources);
  float total = 0;
  for (Sighting& sighting : sightings) total += sighting.weight -= next_best;
  if (total <= 0) return;
  for (int k = 0; k < kSources; ++k)
    weights_[vertex][k] = {sightings[k].map, sightings[k].weight / total};
  colors_[vertex] = MeanColor(sightings);
}

void Palette::SpreadColors(const Topology& topology) {
  enum State : uint8_t { kBlank, kQueued, kColored };
  std::vector<State> states(colors_.size());
  std::vector<uint32_t> queue;
  const auto for_neighbours = [&](uint32_t vertex, const auto& visit) {
    for (const uint32_t corner : topology.CornersAt(vertex)) {
      visit(VertexAt(mesh_, NextCorner(corner)));
      visit(VertexAt(mesh_, PreviousCorner(corner)));
    }
  };
  const auto enqueue = [&](uint32_t vertex) {
    if (states[vertex] != kBlank) return;
    states[vertex] = kQueued;
    queue.push_back(vertex);
  };
  for (size_t v = 0; v < states.size(); ++v)
    states[v] = weights_[v][0].second > 0 ? kColored : kBlank;
  for (uint32_t vertex = 0; vertex < states.size(); ++vertex) {
    if (states[vertex] != kBlank) continue;
    for_neighbours(vertex, [&](uint32_t other) {
      if (states[other] == kColored) enqueue(vertex);
    });
  }
  for (size_t next = 0; next < queue.size();) {
    const uint32_t vertex = queue[next++];
    float count = 0;
    for_neighbours(vertex, [&](uint32_t other) {
      enqueue(other);
      if (states[other] != kColored) return;
      colors_[vertex] += (colors_[other] - colors_[vertex]) * (1 / ++count);
    });
    states[vertex] = kColored;
  }
}

Palette::Brush Palette::BrushFor(const Face& face) const {
  Brush brush = {face};
  for (int k = 0; k < 3; ++k) {
    for (const auto& [map, weight] : weights_[face[k]]) {
      if (weight == 0) continue;
      auto* source = std::ranges::find(brush.sources, map, &Brush::Source::map);
      if (source == brush.sources.end()) source = &brush.sources.emplace_back(Brush::Source{map});
      source->weights[k] = weight;
    }
  }
  return brush;
}

Vec3f Palette::Paint(const Brush& brush, Vec3f shares) const {
  constexpr float kFaint = 0.002F;  // The corners' colours show only where no photo does.
  const auto mix = [&](const std::vector<Vec3f>& values, Vec3f by) {
    return values[brush.face[0]] * by.x + values[brush.face[1]] * by.y +
           values[brush.face[2]] * by.z;
  };
  const Vec3f point = mix(mesh_.vertices, shares);
  const float tolerance = tolerance_ * Lattice::Stretch(point);
  Vec3f within = {Max(shares.x, 0.F), Max(shares.y, 0.F), Max(shares.z, 0.F)};
  within = within * (1 / (within.x + within.y + within.z));
  Vec3f sum = mix(colors_, within) * kFaint;
  float total = kFaint;
  for (const auto& [map, weights] : brush.sources) {
    // Squaring leaves most of a point to its best photo, which keeps it sharp.
    const float share = Square(Dot(weights, within));
    if (share < kFaint) continue;
    const Sighting sighting = Look(map, point, tolerance);
    sum += sighting.color * (share * sighting.weight);
    total += share * sighting.weight;
  }
  return sum * (1 / total);
}

}  // namespace splatkiln::meshing
