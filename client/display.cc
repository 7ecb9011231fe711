#include "client/display.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "absl/types/span.h"
#include "common/program/text.h"
#include "proto/messages.h"

namespace splatkiln {
namespace {

constexpr absl::Duration kPlainLineInterval = absl::Seconds(5);
constexpr size_t kBarWidth = 16;

std::string Activity(const v1::Progress& progress) {
  if (!progress.activity().empty()) return progress.activity();
  if (progress.stage() == v1::Progress::PREFETCHED) return "loaded, and waiting for the device";
  return NameOf(progress.stage());
}

bool IsCounted(const v1::Progress& progress) {
  return progress.total_steps() > 0 && !progress.activity().empty() &&
         progress.stage() != v1::Progress::PREFETCHED;
}

std::string DescribeProgress(const v1::Progress& progress) {
  if (!IsCounted(progress)) return Activity(progress);
  std::string text =
      absl::StrFormat("%s %d/%d", progress.activity(), progress.step(), progress.total_steps());
  if (progress.gaussians() > 0) {
    absl::StrAppendFormat(&text, ", loss %.4f, %d Gaussians", progress.loss(),
                          progress.gaussians());
  }
  if (progress.steps_per_second() > 0) {
    const absl::Duration left =
        absl::Seconds(progress.total_steps() - progress.step()) / progress.steps_per_second();
    absl::StrAppend(&text, ", ", absl::FormatDuration(absl::Ceil(left, absl::Seconds(1))), " left");
  }
  return text;
}

size_t Characters(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Protocol Buffers looks up every type anew for each call, which costs more than the printing.
void PrintJobsAsJson(const std::vector<v1::Job>& jobs) {
  for (size_t first = 0; first < jobs.size(); first += kMaxBatch) {
    v1::JobList list;
    for (const v1::Job& job : absl::MakeSpan(jobs).subspan(first, kMaxBatch)) {
      *list.add_jobs() = job;
    }
    const auto printed = nlohmann::ordered_json::parse(ToJson(list));
    for (int i = 0; i < list.jobs_size(); ++i) {
      // One job that JSON cannot hold must not hide the others.
      PrintLine(printed.is_null() ? ToJson(list.jobs(i)) : printed.at("jobs").at(i).dump());
    }
  }
}

}  // namespace

std::string Describe(const v1::Job& job) {
  switch (job.state()) {
    case v1::Job::QUEUED:
      return job.wait_reason();
    case v1::Job::RUNNING:
      return job.cancel_requested() ? "stopping" : DescribeProgress(job.progress());
    case v1::Job::SUCCEEDED:
      return DescribeMetrics(job);
    default:
      return job.error().message();
  }
}

std::string DescribeMetrics(const v1::Job& job) {
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const absl::FormatSpec<double>& format) {
    if (job.metrics().contains(name)) {
      parts.push_back(absl::StrFormat(format, job.metrics().at(name)));
    }
  };
  if (job.metrics().contains("errors")) {
    parts.emplace_back(job.metrics().at("errors") > 0 ? "the capture is unusable"
                                                      : "the capture is usable");
  }
  add("errors", "errors: %.0f");
  add("warnings", "warnings: %.0f");
  add("photos", "%.0f photos");
  add("posed", "%.0f posed");
  add("points", "%.0f points");
  add("psnr", "%.2f dB PSNR");
  add("ssim", "%.4f SSIM");
  add("lpips", "%.4f LPIPS");
  add("gaussians", "%.0f Gaussians");
  add("triangles", "%.0f triangles");
  add("frames", "%.0f frames");
  add("training_seconds", "trained in %.1f s");
  return absl::StrJoin(parts, ", ");
}

void PrintLine(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

void PrintTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Characters(row[i]));
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppend(&line, OneLine(row[i]), std::string(widths[i] + 2 - Characters(row[i]), ' '));
    }
    absl::StripTrailingAsciiWhitespace(&line);
    PrintLine(line);
  }
}

void PrintJobs(const std::vector<v1::Job>& jobs, bool json) {
  if (json) return PrintJobsAsJson(jobs);
  std::vector<std::vector<std::string>> rows = {
      {"ID", "NAME", "KIND", "OWNER", "SUBMITTED", "STATE", "DETAIL"}};
  for (const v1::Job& job : jobs) {
    rows.push_back(
        {job.id(), job.spec().name(), NameOf(job.spec().kind()), job.owner(),
         absl::FormatTime("%Y-%m-%d %H:%M", FromProto(job.submit_time()), absl::LocalTimeZone()),
         NameOf(job.state()), Describe(job)});
  }
  PrintTable(rows);
}

void PrintResult(const v1::Job& job, const std::string& file, bool json) {
  const std::string path = std::filesystem::path(job.output()) / file;
  const std::string figures = DescribeMetrics(job);
  PrintLine(json ? ToJson(job) : absl::StrCat(path, figures.empty() ? "" : ": ", figures));
}

ProgressLine::ProgressLine() : terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::Show(const std::string& topic, const std::string& text, double fraction) {
  if (!terminal_) {
    if (topic == topic_ && absl::Now() - printed_ < kPlainLineInterval) return;
    absl::FPrintF(stderr, "%s\n", OneLine(text));
    topic_ = topic;
    printed_ = absl::Now();
    return;
  }
  std::string line = OneLine(text);
  if (fraction >= 0 && line.size() + kBarWidth + 4 <= TerminalWidth()) {
    const auto filled = static_cast<size_t>(std::min(fraction, 1.0) * kBarWidth);
    line = absl::StrCat("[", std::string(filled, '#'), std::string(kBarWidth - filled, '.'), "] ",
                        line);
  }
  absl::FPrintF(stderr, "\r%s\033[K", line.substr(0, TerminalWidth() - 1));
  drawn_ = true;
}

void ProgressLine::Show(const v1::Job& job) {
  for (; warnings_shown_ < job.warnings_size(); ++warnings_shown_) {
    Clear();
    absl::FPrintF(stderr, "Warning: %s\n", OneLine(job.warnings(warnings_shown_)));
  }
  if (HasEnded(job)) return Clear();
  const v1::Progress& progress = job.progress();
  if (job.state() == v1::Job::QUEUED)
    return Show(job.wait_reason(), "queued: " + Describe(job), -1);
  Show(Activity(progress), Describe(job),
       IsCounted(progress) ? static_cast<double>(progress.step()) / progress.total_steps() : -1);
}

void ProgressLine::Clear() {
  if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
}

}  // namespace splatkiln
