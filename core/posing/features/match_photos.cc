#include "core/posing/features/match_photos.h"

#include <algorithm>
#include <set>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/posing/features/coherent_matches.h"
#include "core/posing/features/lookalikes.h"

namespace splatkiln::posing {
namespace {

constexpr int kMaxPhotosForAllPairs = 32;
constexpr int kMaxPhotosForAllPreviews = 320;
constexpr int kLookalikes = 96;
constexpr int kNeighboursByPlace = 32;
constexpr size_t kPreviewFeatures = 1024;
constexpr int kPartners = 24;
constexpr int kNeighboursInOrder = 3;
constexpr size_t kLeastMatches = 6;

PhotoPair Ordered(int a, int b) { return {Min(a, b), Max(a, b)}; }

std::vector<PhotoPair> WithoutRepeats(std::vector<PhotoPair> pairs) {
  std::ranges::sort(pairs);
  pairs.erase(std::ranges::unique(pairs).begin(), pairs.end());
  return pairs;
}

std::vector<PhotoPair> PairsInOrder(int photos, int reach) {
  std::vector<PhotoPair> pairs;
  for (int first = 0; first < photos; ++first) {
    for (int second = first + 1; second < photos && second - first <= reach; ++second) {
      pairs.push_back({first, second});
    }
  }
  return pairs;
}

std::vector<int> NearestByPlace(absl::Span<const std::optional<Vec3d>> places, int photo) {
  std::vector<int> others;
  for (int other = 0; other < std::ssize(places) && places[photo]; ++other) {
    if (other != photo && places[other]) others.push_back(other);
  }
  const auto end = others.begin() + Min<ptrdiff_t>(kNeighboursByPlace, std::ssize(others));
  std::ranges::nth_element(others, end, {},
                           [&](int other) { return Length(*places[other] - *places[photo]); });
  return {others.begin(), end};
}

std::vector<PhotoPair> PairsToPreview(absl::Span<const Features> photos,
                                      absl::Span<const std::optional<Vec3d>> places) {
  const int count = int(photos.size());
  if (count <= kMaxPhotosForAllPreviews) return PairsInOrder(count, count);
  std::vector<PhotoPair> pairs = PairsInOrder(count, kPartners / 2);
  const std::vector<std::vector<int>> lookalikes = FindLookalikes(photos, kLookalikes);
  for (int photo = 0; photo < count; ++photo) {
    for (const int other : lookalikes[photo]) pairs.push_back(Ordered(photo, other));
    for (const int other : NearestByPlace(places, photo)) pairs.push_back(Ordered(photo, other));
  }
  return WithoutRepeats(std::move(pairs));
}

// Each photo's best partners, and then any pair that would shorten the way between two photos
// much. Those close loops, and join clusters whose members all prefer each other.
std::vector<PhotoPair> ChoosePairs(int photos, std::vector<MatchedPair> previews) {
  std::ranges::stable_sort(previews, std::greater(),
                           [](const MatchedPair& pair) { return pair.matches.size(); });
  std::vector<PhotoPair> chosen = PairsInOrder(photos, kNeighboursInOrder);
  std::vector<std::set<int>> partners(photos);
  const auto choose = [&](PhotoPair pair) {
    chosen.push_back(pair);
    partners[pair.first].insert(pair.second);
    partners[pair.second].insert(pair.first);
  };
  std::vector<int> offers(photos);
  for (const auto& [pair, matches] : previews) {
    if (matches.empty()) break;
    if (Min(offers[pair.first]++, offers[pair.second]++) < kPartners) choose(pair);
  }
  for (const auto& [pair, matches] : previews) {
    if (matches.size() < kLeastMatches) break;
    const std::set<int>& theirs = partners[pair.second];
    const auto is_shared = [&](int partner) { return theirs.contains(partner); };
    if (std::ranges::none_of(partners[pair.first], is_shared)) choose(pair);
  }
  return WithoutRepeats(std::move(chosen));
}

}  // namespace

absl::StatusOr<std::vector<MatchedPair>> MatchPairs(FeatureDevice& device,
                                                    absl::Span<const Features> photos,
                                                    absl::Span<const PhotoPair> pairs,
                                                    size_t features, Watch& watch) {
  std::vector<absl::Span<const RootSift>> descriptors;
  for (const Features& photo : photos) {
    descriptors.push_back(absl::MakeConstSpan(photo.descriptors).subspan(0, features));
  }
  ASSIGN_OR_RETURN(auto matches, device.MatchPairs(descriptors, pairs, [&](size_t done) {
    return watch.Advance(double(done) / double(pairs.size()));
  }));
  std::vector<MatchedPair> matched(pairs.size());
  ParallelFor(
      pairs.size(),
      [&](size_t i) {
        const auto [first, second] = pairs[i];
        matched[i] = {pairs[i],
                      KeepCoherent(photos[first].keypoints, photos[second].keypoints,
                                   std::exchange(matches[i], {}), photos[first].least_motion)};
      },
      /*grain=*/8);
  return matched;
}

absl::StatusOr<MatchedPhotos> MatchPhotos(FeatureDevice& device, std::vector<Features> photos,
                                          absl::Span<const std::optional<Vec3d>> places,
                                          Watch& watch) {
  const int count = int(photos.size());
  std::vector<PhotoPair> pairs;
  RETURN_IF_ERROR(watch.Begin(Stage::kPairs));
  if (count <= kMaxPhotosForAllPairs) {
    pairs = PairsInOrder(count, count);
  } else {
    ASSIGN_OR_RETURN(
        std::vector<MatchedPair> previews,
        MatchPairs(device, photos, PairsToPreview(photos, places), kPreviewFeatures, watch));
    pairs = ChoosePairs(count, std::move(previews));
  }
  RETURN_IF_ERROR(watch.Begin(Stage::kMatching));
  MatchedPhotos matched;
  ASSIGN_OR_RETURN(matched.pairs, MatchPairs(device, photos, pairs, kMaxFeatures, watch));
  std::erase_if(matched.pairs,
                [](const MatchedPair& pair) { return pair.matches.size() < kLeastMatches; });
  for (Features& photo : photos) matched.keypoints.push_back(std::move(photo.keypoints));
  return matched;
}

}  // namespace splatkiln::posing
