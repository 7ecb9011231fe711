// How well posing went.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace splatkiln::posing {

// The model's x is east, its y down and its z north, and its unit is a metre.
struct Georeference {
  double latitude = 0, longitude = 0, height = 0;  // Of its origin.
  double residual = 0;  // The root mean square distance on the map between cameras and their fixes.
  double scale_error = 0;  // The standard error that follows, as a share.
  int fixes = 0;           // That were used.
};

struct LeftOut {
  std::string photo, reason;
};

struct Summary {
  int photos = 0, posed = 0, lenses = 0;
  size_t points = 0;
  double track_length = 0;
  double reprojection_error = 0;                 // The mean, in the photos' pixels.
  int strong_pairs = 0, contradicted_pairs = 0;  // Of those with both photos posed.
  bool may_be_folded = false;
  int kept = 0;  // Photos whose poses are those of the result that was extended.
  double readout_degrees =
      0;  // The median turn during a readout, where a rolling shutter was found.
  double backdrop_share = 0;  // Of the picture: what never moves, and no mask hides.
  std::vector<LeftOut> left_out;
  int photos_with_gps = 0;
  std::optional<Georeference> georeference;
  std::vector<std::pair<std::string, double>> seconds;  // By stage.
};

std::string Headline(const Summary& summary);
std::vector<std::string> Warnings(const Summary& summary);
// Names and values, for people.
std::vector<std::pair<std::string, std::string>> Figures(const Summary& summary);

std::string ToJson(const Summary& summary);
absl::StatusOr<Summary> ParseSummary(std::string_view json);

inline constexpr const char* kGeoreferenceFile = "georeference.json";
std::string ToJson(const Georeference& georeference);
absl::StatusOr<Georeference> ParseGeoreference(std::string_view json);

}  // namespace splatkiln::posing
