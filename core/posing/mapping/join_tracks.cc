#include "core/posing/mapping/join_tracks.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <atomic>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "common/parallel.h"
#include "core/math/random.h"

namespace splatkiln::posing {
namespace {

constexpr size_t kShares = 16;
constexpr int kNoTrack = -1;

template <typename T>
using ForEachFeature = std::vector<std::vector<T>>;

// Deals the features into shares, so that no match leads from one share to another.
ForEachFeature<uint8_t> DealFeatures(const MatchedPhotos& matched, absl::Span<const Link> links) {
  std::vector<uint32_t> starts = {0};
  for (const auto& keypoints : matched.keypoints)
    starts.push_back(starts.back() + keypoints.size());
  // A forest in which parents have lower numbers, so its roots do not depend on the threads.
  std::vector<uint32_t> parents(starts.back());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](uint32_t feature) {
    const auto parent = [&](uint32_t child) { return std::atomic_ref(parents[child]).load(); };
    while (parent(feature) != feature) feature = parent(feature);
    return feature;
  };
  const auto unite = [&](uint32_t a, uint32_t b) {
    while ((a = root_of(a)) != (b = root_of(b))) {
      if (a > b) std::swap(a, b);
      if (std::atomic_ref(parents[b]).compare_exchange_weak(b, a)) return;
    }
  };
  ParallelFor(
      links.size(),
      [&](size_t i) {
        const auto [first, second] = links[i].photos;
        for (const Match match : links[i].matches)
          unite(starts[first] + match.first, starts[second] + match.second);
      },
      /*grain=*/4);
  ForEachFeature<uint8_t> shares(matched.keypoints.size());
  ParallelFor(
      shares.size(),
      [&](size_t photo) {
        for (uint32_t feature = starts[photo]; feature < starts[photo + 1]; ++feature)
          shares[photo].push_back(Mix(root_of(feature)) % kShares);
      },
      /*grain=*/1);
  return shares;
}

struct Member {
  int photo, feature;

  auto operator<=>(const Member&) const = default;
};

struct GrowingTrack {
  size_t first_match;  // Counted over all links, the strongest first.
  absl::InlinedVector<Member, 6> members;
};

// Builds the tracks of one share.
class Joiner {
 public:
  explicit Joiner(ForEachFeature<int>& track_of) : track_of_(track_of) {}

  void Join(size_t match, Member a, Member b) {
    int first = TrackOf(a), second = TrackOf(b);
    if (first == kNoTrack && second == kNoTrack) {
      TrackOf(a) = TrackOf(b) = int(tracks_.size());
      tracks_.push_back({match, {a, b}});
    } else if (first == kNoTrack) {
      Absorb(second, {&a, 1});
    } else if (second == kNoTrack) {
      Absorb(first, {&b, 1});
    } else if (first != second) {
      if (tracks_[first].members.size() < tracks_[second].members.size()) std::swap(first, second);
      if (Absorb(first, tracks_[second].members)) tracks_[second].members.clear();
    }
  }

  std::vector<GrowingTrack> Take() { return std::move(tracks_); }

 private:
  int& TrackOf(Member member) { return track_of_[member.photo][member.feature]; }

  bool Absorb(int track, absl::Span<const Member> members) {
    auto& own = tracks_[track].members;
    for (const Member member : members) {
      if (std::ranges::find(own, member.photo, &Member::photo) != own.end()) return false;
    }
    for (const Member member : members) TrackOf(member) = track;
    own.insert(own.end(), members.begin(), members.end());
    return true;
  }

  ForEachFeature<int>& track_of_;
  std::vector<GrowingTrack> tracks_;
};

std::vector<std::vector<GrowingTrack>> JoinEachShare(const MatchedPhotos& matched,
                                                     absl::Span<const Link> links) {
  const ForEachFeature<uint8_t> share_of = DealFeatures(matched, links);
  const std::vector<size_t> order = StrongestFirst(links);
  ForEachFeature<int> track_of;
  for (const auto& keypoints : matched.keypoints) track_of.emplace_back(keypoints.size(), kNoTrack);
  std::vector<std::vector<GrowingTrack>> tracks(kShares);
  const auto join_share = [&](size_t share) {
    Joiner joiner(track_of);
    size_t count = 0;
    for (const size_t i : order) {
      const auto [first, second] = links[i].photos;
      const uint8_t* const shares = share_of[first].data();
      for (const Match match : links[i].matches) {
        if (shares[match.first] == share)
          joiner.Join(count, {first, match.first}, {second, match.second});
        ++count;
      }
    }
    tracks[share] = joiner.Take();
  };
  ParallelFor(kShares, join_share, /*grain=*/1);
  return tracks;
}

}  // namespace

Tracks JoinTracks(const MatchedPhotos& matched, absl::Span<const Link> links) {
  std::vector<std::vector<GrowingTrack>> shares = JoinEachShare(matched, links);
  struct Place {
    size_t first_match, length;
    GrowingTrack* track;
  };
  std::vector<Place> places;
  for (std::vector<GrowingTrack>& share : shares) {
    for (GrowingTrack& track : share) {
      if (!track.members.empty())
        places.push_back({track.first_match, track.members.size(), &track});
    }
  }
  tbb::parallel_sort(places.begin(), places.end(),
                     [](const Place& a, const Place& b) { return a.first_match < b.first_match; });

  Tracks tracks;
  for (const Place& place : places) tracks.first.push_back(tracks.first.back() + place.length);
  tracks.observations.resize(tracks.first.back());
  ParallelFor(
      places.size(),
      [&](size_t i) {
        auto& members = places[i].track->members;
        std::ranges::sort(members);
        Observation* next = &tracks.observations[tracks.first[i]];
        for (const auto [photo, feature] : members) {
          const Keypoint& keypoint = matched.keypoints[photo][feature];
          *next++ = {photo, keypoint.spot, keypoint.color};
        }
      },
      /*grain=*/512);
  return tracks;
}

}  // namespace splatkiln::posing
