#include "worker/metrics_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "common/atomic_file.h"

namespace splatkiln {
namespace {

using Json = nlohmann::ordered_json;

void AddScores(const Score& score, const std::optional<double>& lpips, Json& object) {
  object["psnr"] = score.psnr;
  object["ssim"] = score.ssim;
  if (lpips) object["lpips"] = *lpips;
}

}  // namespace

absl::Status WriteMetricsJson(const JobMetrics& metrics, const std::filesystem::path& path) {
  const Evaluation& evaluation = metrics.evaluation;
  Json json;
  if (!evaluation.views.empty()) AddScores(evaluation.mean, evaluation.mean_lpips, json);
  json["gaussians"] = metrics.gaussians;
  if (metrics.triangles > 0) json["triangles"] = metrics.triangles;
  if (metrics.steps > 0) json["steps"] = metrics.steps;
  if (metrics.resumed_from_step > 0) json["resumed_from_step"] = metrics.resumed_from_step;
  for (const auto& [phase, seconds] : metrics.seconds.phases()) {
    json["seconds"][phase] = std::round(seconds * 1000) / 1000;
  }
  if (metrics.posing) json["posing"] = Json::parse(posing::ToJson(*metrics.posing));
  json["backend"] = metrics.backend;
  json["device"] = metrics.device;
  json["peak_memory_bytes"] = metrics.peak_memory_bytes;
  json["warnings"] = metrics.warnings;
  for (const auto& [step, score] : metrics.tests) {
    AddScores(score, std::nullopt, json["tests"].emplace_back(Json{{"step", step}}));
  }
  for (const ViewScore& view : evaluation.views) {
    AddScores(view.score, view.lpips, json["views"].emplace_back(Json{{"name", view.name}}));
  }
  return WriteFileAtomically(path,
                             {json.dump(2, ' ', false, Json::error_handler_t::replace), "\n"});
}

}  // namespace splatkiln
