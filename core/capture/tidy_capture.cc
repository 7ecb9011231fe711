#include "core/capture/tidy_capture.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/math/quantile.h"

namespace splatkiln {
namespace {

constexpr size_t kHoldOutEvery = 8;

absl::Status SortPhotos(const CaptureFiles& files, Capture& capture) {
  std::vector<PosedPhoto>& photos = capture.photos();
  std::ranges::stable_sort(photos, {}, &PosedPhoto::name);
  std::vector<std::string> names;
  std::set<PhotoId> repeats;
  for (size_t i = 1; i < photos.size(); ++i) {
    const PosedPhoto &photo = photos[i], &before = photos[i - 1];
    if (photo.name != before.name) continue;
    if (Length(photo.Center() - before.Center()) > 1e-6 * Length(photo.translation) ||
        Length(photo.rotation.z - before.rotation.z) > 1e-6) {
      return files.Invalid(capture.source,
                           photo.name + " has two different poses. Remove the wrong one.");
    }
    names.push_back(photo.name);
    repeats.insert(photo.id);
  }
  if (repeats.empty()) return absl::OkStatus();
  capture.warnings.push_back("Listed twice, and used once: " + ListSome(names) + ".");
  capture.reconstruction.ErasePhotos(
      [&](const PosedPhoto& photo) { return repeats.contains(photo.id); });
  return absl::OkStatus();
}

absl::Status SplitPhotos(const CaptureFiles& files, Capture& capture) {
  const SplitLists& lists = capture.lists;
  const std::vector<std::string>& test_names = lists.test.empty() ? lists.val : lists.test;
  const std::set<std::string> train(lists.train.begin(), lists.train.end());
  const std::set<std::string> test(test_names.begin(), test_names.end());
  const size_t unlisted = capture.reconstruction.ErasePhotos([&](const PosedPhoto& photo) {
    return !train.empty() && !train.contains(photo.name) && !test.contains(photo.name);
  });
  if (unlisted > 0) {
    capture.warnings.push_back(absl::StrFormat(
        "%d photos are on neither the capture's training list nor its test list, and are left out.",
        unlisted));
  }
  // Photos may have gone missing since an earlier count, which must still hold.
  const bool is_counted = std::ranges::any_of(capture.inputs, &PhotoInput::held_out);
  for (size_t i = 0; const PosedPhoto& photo : capture.photos()) {
    bool& held_out = capture.InputOf(photo).held_out;
    if (!is_counted) held_out = test.empty() ? i++ % kHoldOutEvery == 0 : test.contains(photo.name);
  }
  if (!capture.photos().empty()) return absl::OkStatus();
  return files.Invalid(
      capture.source,
      unlisted > 0
          ? "the training list names none of the posed photos. Spell the names as the poses do."
          : "no photo has a pose. Run structure from motion again, on photos that overlap more.");
}

// A median and the distance from it that holds nine in ten: neither heeds a few strays.
struct Bulk {
  Vec3d center;
  double radius;
};

Bulk FindBulk(const std::vector<Vec3d>& positions) {
  const Vec3d center = MedianOf(positions);
  std::vector<double> distances(positions.size());
  std::ranges::transform(positions, distances.begin(), [&](Vec3d p) { return Length(p - center); });
  return {center, Quantile(distances, 0.9)};
}

// One stray point seeds a Gaussian as large as the scene, and one stray camera inflates the extent
// that sets learning rates. Real backgrounds stay well within this many radii.
void DropOutliers(Capture& capture) {
  constexpr double kOutlierRadii = 50;
  constexpr size_t kSamples = 20'000;
  Reconstruction& reconstruction = capture.reconstruction;
  const std::vector<SeedPoint>& points = reconstruction.points;
  size_t dropped = reconstruction.ErasePoints(
      [](const SeedPoint& p) { return !std::isfinite(Length(p.position)); });
  std::vector<Vec3d> positions;
  positions.reserve(capture.photos().size());
  for (const PosedPhoto& photo : capture.photos()) positions.push_back(photo.Center());
  const Bulk cameras = FindBulk(positions);
  double radius = cameras.radius;
  if (!points.empty()) {
    positions.clear();
    for (size_t i = 0; i < points.size(); i += 1 + points.size() / kSamples) {
      positions.push_back(points[i].position);
    }
    const Bulk cloud = FindBulk(positions);
    radius = std::max(radius, cloud.radius + Length(cloud.center - cameras.center));
  }
  const auto is_far = [&](Vec3d p) {
    return radius > 0 && Length(p - cameras.center) > kOutlierRadii * radius;
  };
  dropped +=
      reconstruction.ErasePoints([&](const SeedPoint& point) { return is_far(point.position); });
  if (dropped > 0) {
    capture.warnings.push_back(absl::StrFormat(
        "%d points are not finite or lie far outside the scene, and are left out.", dropped));
  }
  std::vector<std::string> strays;
  for (const PosedPhoto& photo : capture.photos()) {
    if (is_far(photo.Center())) strays.push_back(photo.name);
  }
  reconstruction.ErasePhotos([&](const PosedPhoto& photo) { return is_far(photo.Center()); });
  if (!strays.empty()) {
    capture.warnings.push_back("Posed far outside the scene, and left out: " + ListSome(strays) +
                               ".");
  }
}

}  // namespace

absl::Status TidyCapture(const CaptureFiles& files, Capture& capture) {
  RETURN_IF_ERROR(SortPhotos(files, capture));
  RETURN_IF_ERROR(SplitPhotos(files, capture));
  DropOutliers(capture);
  return absl::OkStatus();
}

}  // namespace splatkiln
