// Lays a Report out as HTML. The page has no scripts, and every string passes through Text.
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/html.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "core/results/report/advice.h"
#include "core/results/report/chart.h"
#include "core/results/report/report.h"

namespace splatkiln {
namespace {

using absl::StrCat;
using absl::StrFormat;

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1d2127; --soft: #5c6570; --page: #f6f6f4; --card: #fff;
  --rule: #dedfdc; --blue: #2563c9; --good: #1c7c43; --fair: #a86400; --poor: #c0302b; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e8eaed; --soft: #a0a8b3; --page: #15171a; --card: #1f2226; --rule: #363a40;
    --blue: #78a9ff; --good: #5cc887; --fair: #eab04f; --poor: #ff8179; } }
* { box-sizing: border-box; }
body { max-width: 1200px; margin: 0 auto; padding: 24px 16px; font: 15px/1.5 system-ui, sans-serif;
  color: var(--ink); background: var(--page); overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 28px; } h2 { margin: 32px 0 8px; font-size: 19px; }
h3 { margin: 16px 0 6px; font-size: 15px; } .card h3 { margin-top: 0; } p { margin: 4px 0 10px; }
.note, figcaption, dt { color: var(--soft); font-size: 13px; }
.verdict { font-size: 19px; font-weight: 600; }
.good { color: var(--good); } .fair { color: var(--fair); } .poor { color: var(--poor); }
.row { display: grid; gap: 12px; margin: 0;
  grid-template-columns: repeat(auto-fit, minmax(min(var(--least), 100%), 1fr)); }
.figures { --least: 150px; } .charts { --least: 300px; } .pictures { --least: 420px; }
.card { padding: 12px 14px; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
dd { margin: 0; font-size: 24px; font-weight: 600; } ul { margin: 0; padding-left: 32px !important; }
figure { margin: 0; } img, svg { display: block; width: 100%; height: auto; } img { border-radius: 6px; }
svg text { fill: var(--soft); font-size: 11px; } .grid { stroke: var(--rule); }
.line { fill: none; stroke: var(--blue); stroke-width: 2; stroke-linejoin: round; }
.dot { fill: var(--fair); }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-variant-numeric: tabular-nums; }
td, th { padding: 3px 12px 3px 0; text-align: left; } tr + tr { border-top: 1px solid var(--rule); }
.bar { height: 10px; min-width: 2px; background: var(--blue); border-radius: 2px; }
summary { margin: 16px 0 6px; cursor: pointer; }
</style>)";

std::string Figures(const Report& report) {
  const bool held_out = !report.evaluation.views.empty();
  const Evaluation& scores = held_out ? report.evaluation : report.fit;
  const std::string basis =
      StrCat(", ", scores.views.size(), held_out ? " held-out" : " training", " photos");
  std::string html;
  const auto add = [&](const std::string& label, const std::string& value) {
    absl::StrAppend(&html, R"(<div class="card"><dt>)", label, "</dt><dd>", value, "</dd></div>");
  };
  add("PSNR" + basis, StrFormat("%.2f dB", scores.mean.psnr));
  add("SSIM" + basis, StrFormat("%.3f", scores.mean.ssim));
  add("Gaussians", ShortNumber(static_cast<double>(report.gaussians)));
  add("Photos trained on", StrCat(report.training_photos));
  if (report.peak_memory_bytes > 0) {
    add("Peak device memory", StrCat(CeilDiv(report.peak_memory_bytes, size_t{1} << 20), " MiB"));
  }
  return StrCat(R"(<dl class="row figures">)", html, "</dl>");
}

std::string List(const char* heading, const std::vector<std::string>& items) {
  if (items.empty()) return "";
  std::string html = StrCat("<h2>", heading, R"(</h2><ul class="card">)");
  for (const std::string& item : items) absl::StrAppend(&html, "<li>", EscapeHtml(item), "</li>");
  return html + "</ul>";
}

std::string Curves(const Report& report) {
  Series loss, count, probe, all{{}, false};
  for (const TrainingSample& sample : report.history) {
    loss.points.push_back({double(sample.step), sample.loss});
    count.points.push_back({double(sample.step), double(sample.gaussians)});
  }
  for (const auto [step, psnr] : report.probe_psnr) probe.points.push_back({double(step), psnr});
  for (const auto [step, psnr] : report.test_psnr) all.points.push_back({double(step), psnr});
  const bool held_out = !report.evaluation.views.empty();
  if (held_out && !loss.points.empty()) {
    all.points.push_back({loss.points.back().x, report.evaluation.mean.psnr});
  }
  const auto card = [](const char* title, const char* note, const std::vector<Series>& series) {
    return StrCat(R"(<div class="card"><h3>)", title, "</h3>", Chart(title, series),
                  R"(<div class="note">)", note, "</div></div>");
  };
  return StrCat(R"(<h2>Training, by step</h2><div class="row charts">)",
                card("Loss", "On the training photos.", {loss}),
                card("PSNR in dB",
                     held_out ? "The line is two held-out photos; a dot is all of them."
                              : "On two training photos.",
                     {probe, all}),
                card("Gaussians", "", {count}), "</div>");
}

std::string Timing(const Report& report) {
  double total = 1e-9;
  for (const auto& [stage, seconds] : report.stage_seconds) total += seconds;
  std::string html = R"(<h2>Where the time went</h2><div class="card"><table>)";
  for (const auto& [stage, seconds] : report.stage_seconds) {
    absl::StrAppendFormat(
        &html,
        R"(<tr><td>%s<td>%.2f s<td colspan="2"><div class="bar" style="width:%.1f%%"></div>)",
        EscapeHtml(stage), seconds, 100 * seconds / total);
  }
  return html + "</table></div>";
}

// `jpegs` are each comparison's render and photo, then the novel views and the mesh's, in base64.
std::string Pictures(const Report& report, const std::vector<std::string>& jpegs) {
  size_t next = 0;
  std::string html = "<h2>Renders beside photos</h2>";
  const auto add = [&](const std::string& caption) {
    absl::StrAppend(&html, R"(<figure><img alt=")", EscapeHtml(caption),
                    R"(" src="data:image/jpeg;base64,)", jpegs[next++], R"("><figcaption>)",
                    EscapeHtml(caption), "</figcaption></figure>");
  };
  for (const Comparison& comparison : report.comparisons) {
    const ViewScore& view = comparison.view;
    absl::StrAppendFormat(&html, R"(<h3>%s: %s, %.2f dB, SSIM %.3f</h3><div class="row pictures">)",
                          EscapeHtml(comparison.rank), EscapeHtml(view.name), view.score.psnr,
                          view.score.ssim);
    add("Render");
    add("Photo");
    html += "</div>";
  }
  html +=
      R"(<h2>Off the capture path</h2><p class="note">No photo was taken from these places. Fog, )"
      R"(needles and holes here mark what the capture saw from too few sides. )"
      R"(Against fog, try a lower --max-size, such as 0.04.</p>)"
      R"(<div class="row pictures">)";
  for (const auto& [caption, picture] : report.novel_views) add(caption);
  if (!report.mesh_views.empty()) html += R"(</div><h2>The mesh</h2><div class="row pictures">)";
  for (const auto& [caption, picture] : report.mesh_views) add(caption);
  return html + "</div>";
}

std::string ScoreTable(const Evaluation& evaluation) {
  if (evaluation.views.empty()) return "";
  std::string html = R"(<details><summary>Every held-out photo</summary><div class="card">)"
                     "<table><tr><th>Photo<th>PSNR in dB<th>SSIM";
  for (const ViewScore& view : evaluation.views) {
    absl::StrAppendFormat(&html, "<tr><td>%s<td>%.2f<td>%.3f", EscapeHtml(view.name),
                          view.score.psnr, view.score.ssim);
  }
  return html + "</table></div></details>";
}

std::string Table(const char* heading,
                  const std::vector<std::pair<std::string, std::string>>& rows) {
  if (rows.empty()) return "";
  std::string html = StrFormat(R"(<h2>%s</h2><div class="card"><table>)", heading);
  for (const auto& [name, value] : rows) {
    absl::StrAppend(&html, "<tr><td>", EscapeHtml(name), "<td>", EscapeHtml(value));
  }
  return html + "</table></div>";
}

absl::StatusOr<std::vector<std::string>> EncodePictures(const Report& report) {
  std::vector<const Photo*> pictures;
  for (const Comparison& comparison : report.comparisons) {
    pictures.insert(pictures.end(), {&comparison.render, &comparison.photo});
  }
  for (const auto& [caption, picture] : report.novel_views) pictures.push_back(&picture);
  for (const auto& [caption, picture] : report.mesh_views) pictures.push_back(&picture);
  std::vector<absl::StatusOr<std::string>> files(pictures.size());
  ParallelFor(
      files.size(), [&](size_t i) { files[i] = EncodeJpeg(*pictures[i], 82); }, 1);
  std::vector<std::string> jpegs;
  for (const absl::StatusOr<std::string>& file : files) {
    RETURN_IF_ERROR(file.status());
    jpegs.push_back(absl::Base64Escape(*file));
  }
  return jpegs;
}

}  // namespace

absl::Status WriteReport(const Report& report, const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::vector<std::string> jpegs, EncodePictures(report));
  const Judgement verdict = Judge(report);
  const std::string title =
      StrFormat(R"(<title>%1$s: splatkiln report</title></head><body><h1>%1$s</h1>)"
                R"(<p class="note">splatkiln %2$s on %3$s</p><p class="verdict %4$s">%5$s</p>)",
                EscapeHtml(report.name), EscapeHtml(report.version), EscapeHtml(report.device),
                verdict.grade, EscapeHtml(verdict.sentence));
  return WriteFileAtomically(
      path, {kHead, title, Figures(report), List("Advice", Advise(report)),
             List("Warnings", report.warnings), Curves(report), Pictures(report, jpegs),
             ScoreTable(report.evaluation), Table("Poses", report.posing), Timing(report),
             Table("Options", report.options), "</body></html>\n"});
}

}  // namespace splatkiln
