#include "core/posing/pose_capture.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "common/memory_limit.h"
#include "common/status_macros.h"
#include "core/math/quantile.h"
#include "core/posing/earlier_poses.h"
#include "core/posing/frame.h"
#include "core/posing/lens_guess.h"
#include "core/posing/take_map.h"
#include "core/posing/verdict.h"

namespace splatkiln::posing {
namespace {

// Descriptors, matches, tracks and the solver's couplings, at their largest.
constexpr uint64_t kBytesPerPhoto = 2'500'000;

// By the cameras' clocks, if all photos have a time.
std::vector<int> TurnsOf(absl::Span<const ExifTags> tags) {
  if (std::ranges::any_of(tags, [](const ExifTags& photo) { return !photo.time; })) return {};
  std::vector<int> order(tags.size()), turns(tags.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return std::tie(tags[i].model, tags[i].time); });
  for (int turn = 0; turn < std::ssize(order); ++turn) turns[order[turn]] = turn;
  return turns;
}

Summary Summarise(const Capture& capture, const MappedPhotos& mapped, const Watch& watch) {
  const StrongLinks& links = mapped.strong_links;
  const Reconstruction& found = capture.reconstruction;
  Summary summary = {.photos = int(capture.inputs.size()),
                     .posed = int(found.photos.size()),
                     .lenses = int(found.lenses.size()),
                     .points = found.points.size(),
                     .track_length = *capture.track_figures.length,
                     .reprojection_error = *capture.track_figures.reprojection_error,
                     .strong_pairs = links.agreeing + links.contradicted,
                     .contradicted_pairs = links.contradicted,
                     .may_be_folded = links.AreOftenContradicted() || mapped.suspects.are_many,
                     .kept = int(std::ranges::count(mapped.map.held, true))};
  std::vector<double> turns;
  for (int photo = 0; photo < std::ssize(mapped.map.readout_turns); ++photo) {
    if (mapped.map.IsMoving(photo))
      turns.push_back(Length(mapped.map.readout_turns[photo]) / kDegree);
  }
  summary.readout_degrees = Quantile(turns, 0.5);
  for (int stage = 0; stage < kStages; ++stage) {
    summary.seconds.emplace_back(ActivityOf(Stage(stage)), watch.seconds()[stage]);
  }
  return summary;
}

}  // namespace

absl::StatusOr<bool> ReserveForPosing(const CaptureFiles& files, const Capture& capture,
                                      const PosingOptions& options) {
  const uint64_t memory = HostMemoryLimit();
  const uint64_t needed =
      kBytesPerPhoto * capture.inputs.size() + Min(BytesInFlight(capture.inputs), memory / 4);
  if (needed > memory / 4 * 3) {
    return files.Invalid(
        capture.source,
        absl::StrFormat(
            "posing %d photos would take %.1f GB of this machine's %.1f GB. Split the capture.",
            capture.inputs.size(), double(needed) / 1e9, double(memory) / 1e9));
  }
  const uint64_t with_photos = needed + BytesToKeep(capture.inputs);
  const bool keep = with_photos <= memory / 4;
  if (options.reserve_memory) RETURN_IF_ERROR(options.reserve_memory(keep ? with_photos : needed));
  return keep;
}

absl::StatusOr<PosedCapture> PoseCapture(const CaptureFiles& files, const BarePhotos& bare,
                                         const PosingOptions& options, Watch& watch) {
  Capture capture = CaptureOf(bare);
  ASSIGN_OR_RETURN(const std::vector<ExifTags> tags, ReadHeaders(files, watch, capture.inputs));
  ASSIGN_OR_RETURN(const bool keep_photos, ReserveForPosing(files, capture, options));
  const Places places(tags);

  double backdrop_share = 0;
  FeatureDevice* device = nullptr;
  const auto open_device = [&]() -> absl::StatusOr<FeatureDevice*> {
    ASSIGN_OR_RETURN(device, options.open_device());
    return device;
  };
  ASSIGN_OR_RETURN(
      std::vector<Features> features,
      FindPhotoFeatures(files, open_device, keep_photos, watch, capture.inputs, &backdrop_share));
  ASSIGN_OR_RETURN(MatchedPhotos matched,
                   MatchPhotos(*device, std::move(features), places.of_photos(), watch));
  if (options.close_device) options.close_device();
  matched.turns = TurnsOf(tags);

  LensGuess guess = GuessLenses(capture.inputs, tags);
  const EarlierPoses* const earlier = options.earlier;
  if (earlier != nullptr) {
    RETURN_IF_ERROR(
        files.Blame(bare.folder, HoldEarlierPoses(earlier->posed, capture.inputs, guess, matched)));
  }
  ASSIGN_OR_RETURN(MappedPhotos mapped,
                   MapPhotos(matched, guess.cameras, guess.sources, watch, guess.held));
  RETURN_IF_ERROR(watch.Begin(Stage::kLevelling));
  RETURN_IF_ERROR(files.Blame(bare.folder, CheckMapped(matched, mapped)));
  const std::optional<Georeference> georeference =
      earlier != nullptr ? earlier->georeference : SetFrame(tags, places, mapped.map);

  std::vector<LeftOut> left_out;
  const std::vector<std::string> reasons = ReasonsForLeavingOut(matched, mapped);
  for (const PosedPhoto& photo : capture.photos()) {
    if (!reasons[photo.id].empty()) left_out.push_back({photo.name, reasons[photo.id]});
  }
  RETURN_IF_ERROR(files.Blame(bare.folder, TakePoses(mapped.map, capture)));
  if (earlier != nullptr) RestoreEarlierPoses(earlier->posed, capture.reconstruction);
  TakePoints(mapped.map, capture);
  watch.End();
  Summary summary = Summarise(capture, mapped, watch);
  summary.backdrop_share = backdrop_share;
  summary.left_out = std::move(left_out);
  if (earlier == nullptr)
    summary.photos_with_gps = int(
        std::ranges::count_if(tags, [](const ExifTags& photo) { return photo.gps.has_value(); }));
  summary.georeference = georeference;
  return PosedCapture{std::move(capture), std::move(summary)};
}

}  // namespace splatkiln::posing
