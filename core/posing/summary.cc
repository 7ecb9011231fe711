#include "core/posing/summary.h"

#include <map>

#include "absl/strings/str_format.h"
#include "core/capture/capture.h"
#include "core/model/json.h"

namespace splatkiln::posing {

// NOLINTBEGIN(readability-identifier-naming): the library's macros choose these names.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Georeference, latitude, longitude, height, residual, scale_error,
                                   fixes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LeftOut, photo, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Summary, photos, posed, lenses, points,
                                                track_length, reprojection_error, strong_pairs,
                                                contradicted_pairs, may_be_folded, kept,
                                                readout_degrees, backdrop_share, left_out,
                                                photos_with_gps)
// NOLINTEND(readability-identifier-naming)

std::string Headline(const Summary& summary) {
  return absl::StrFormat("posed %d of %d %sphotos by %d points, to %.2f pixels",
                         summary.posed - summary.kept, summary.photos - summary.kept,
                         summary.kept > 0 ? "new " : "", summary.points,
                         summary.reprojection_error);
}

std::vector<std::string> Warnings(const Summary& summary) {
  std::vector<std::string> warnings;
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [photo, reason] : summary.left_out) by_reason[reason].push_back(photo);
  warnings.reserve(by_reason.size());
  for (const auto& [reason, photos] : by_reason) {
    warnings.push_back(absl::StrFormat("Not posed, for %s: %s.", reason, ListSome(photos)));
  }
  if (summary.may_be_folded) {
    warnings.emplace_back(
        "Many pairs of photos disagree with their poses, so parts that look alike may have been "
        "confused, or the subject moved. Add photos that show such parts with their surroundings.");
  }
  if (summary.backdrop_share > 0) {
    warnings.push_back(absl::StrFormat(
        "%.0f%% of the picture never moves, as behind a turntable or under a watermark. Posing has "
        "left that out, but it would fog a model. Hide it by masks in masks/, beside the photos' "
        "folder.",
        100 * summary.backdrop_share));
  }
  if (summary.photos_with_gps > 0 && !summary.georeference) {
    warnings.emplace_back(
        "The photos' GPS fixes are too few, or too rough for a capture of this size, so the "
        "model's "
        "scale and heading are arbitrary.");
  }
  if (summary.georeference && summary.georeference->scale_error > 0.03) {
    warnings.push_back(absl::StrFormat(
        "The photos' GPS fixes scatter by %.0f m, so lengths in the model may be off by %.0f%%.",
        summary.georeference->residual, 100 * summary.georeference->scale_error));
  }
  return warnings;
}

std::vector<std::pair<std::string, std::string>> Figures(const Summary& summary) {
  return {
      {"Photos posed", absl::StrFormat("%d of %d", summary.posed, summary.photos)},
      {"Lenses", absl::StrFormat("%d", summary.lenses)},
      {"Points", absl::StrFormat("%d, each in %.1f photos", summary.points, summary.track_length)},
      {"Reprojection error", absl::StrFormat("%.2f pixels", summary.reprojection_error)},
      {"Rolling shutter",
       summary.readout_degrees > 0
           ? absl::StrFormat("corrected, for %.2f degrees a photo", summary.readout_degrees)
           : "not seen"},
      {"Best pairs that agree",
       absl::StrFormat("%d of %d", summary.strong_pairs - summary.contradicted_pairs,
                       summary.strong_pairs)},
      {"Scale", summary.georeference
                    ? absl::StrFormat("metres to %.1f%%, by %d GPS fixes that fit to %.1f m",
                                      100 * summary.georeference->scale_error,
                                      summary.georeference->fixes, summary.georeference->residual)
                    : "arbitrary"},
  };
}

std::string ToJson(const Summary& summary) {
  Json json = summary;
  if (summary.georeference) json["georeference"] = *summary.georeference;
  for (const auto& [stage, seconds] : summary.seconds) json["seconds"][stage] = seconds;
  return JsonText(json);
}

absl::StatusOr<Summary> ParseSummary(std::string_view json) {
  return ReadJson(json, "the cached poses", "Empty the cache.",
                  [](const Json& parsed) -> absl::StatusOr<Summary> {
                    Summary summary = parsed;
                    if (parsed.contains("georeference"))
                      summary.georeference = parsed["georeference"].get<Georeference>();
                    return summary;
                  });
}

std::string ToJson(const Georeference& georeference) {
  const auto& [latitude, longitude, height, residual, scale_error, fixes] = georeference;
  return Json{{"origin", {{"latitude", latitude}, {"longitude", longitude}, {"height", height}}},
              {"east", {1, 0, 0}},
              {"north", {0, 0, 1}},
              {"up", {0, -1, 0}},
              {"residual_metres", residual},
              {"scale_error", scale_error},
              {"fixes", fixes}}
             .dump(2) +
         "\n";
}

absl::StatusOr<Georeference> ParseGeoreference(std::string_view json) {
  return ReadJson(json, "a georeference", "Restore it, or remove it.",
                  [](const Json& parsed) -> absl::StatusOr<Georeference> {
                    const Json& origin = parsed.at("origin");
                    return Georeference{origin.at("latitude"),    origin.at("longitude"),
                                        origin.at("height"),      parsed.at("residual_metres"),
                                        parsed.at("scale_error"), parsed.at("fixes")};
                  });
}

}  // namespace splatkiln::posing
