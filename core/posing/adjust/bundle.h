// Cameras, points, and the features that tie them together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/types/span.h"
#include "core/posing/geometry/reprojection.h"

namespace splatkiln::posing {

struct Cameras {
  std::vector<Optics> lenses;
  std::vector<int> lens_of;  // For each photo.
  std::vector<Pose> poses;

  int photos() const { return int(poses.size()); }
  const Optics& OpticsOf(int photo) const { return lenses[lens_of[photo]]; }
};

struct Observation {
  int photo;
  Spot spot;
  Vec3<uint8_t> color;
};

// A track is the features that show one point: at most one in a photo, in the photos' order.
struct Tracks {
  std::vector<uint32_t> first = {0};  // Of each track's observations, and the end of the last's.
  std::vector<Observation> observations;

  size_t size() const { return first.size() - 1; }
  absl::Span<const Observation> operator[](size_t track) const {
    return {observations.data() + first[track], first[track + 1] - first[track]};
  }
  bool Has(size_t track, int photo) const {
    return std::ranges::binary_search((*this)[track], photo, {}, &Observation::photo);
  }
  void EndTrack() { first.push_back(uint32_t(observations.size())); }
};

struct TrackEntry {
  uint32_t track, observation;
};

inline std::vector<std::vector<TrackEntry>> EntriesByPhoto(const Tracks& tracks, int photos) {
  std::vector<std::vector<TrackEntry>> entries(photos);
  for (uint32_t track = 0; track < tracks.size(); ++track) {
    for (uint32_t i = tracks.first[track]; i < tracks.first[track + 1]; ++i) {
      entries[tracks.observations[i].photo].push_back({track, i});
    }
  }
  return entries;
}

struct Bundle {
  Cameras cameras;
  std::vector<Vec3d> points;  // One for each track.
  // For each photo, as in geometry/readout.h. Empty: the shutter is global.
  std::vector<Vec3d> readout_turns;
};

struct DescentOptions {
  int max_steps;
  double settled;                 // A step that gains less than this share of the cost is the last.
  std::function<bool()> stopped;  // May be empty.
};

// Levenberg-Marquardt. evaluate(bundle) gives something with a `cost`, and step(bundle, that,
// damping) a bundle nearby, or nothing.
template <typename Evaluate, typename Step>
void Descend(Bundle& bundle, const DescentOptions& options, double damping, Evaluate evaluate,
             Step step) {
  constexpr double kLeastDamping = 1e-9;
  auto here = evaluate(bundle);
  for (int attempt = 0; attempt < options.max_steps; ++attempt) {
    if (options.stopped && options.stopped()) return;
    std::optional<Bundle> trial = step(bundle, here, damping);
    damping *= 8;
    if (!trial) continue;
    auto there = evaluate(*trial);
    const bool settled = std::abs(here.cost - there.cost) <= options.settled * here.cost;
    if (there.cost < here.cost) {
      bundle = *std::move(trial);
      here = std::move(there);
      damping = Max(damping / 40, kLeastDamping);
    }
    if (settled) return;
  }
}

}  // namespace splatkiln::posing
