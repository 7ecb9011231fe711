#include "core/results/budget/export_within.h"

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/status_macros.h"
#include "core/model/formats/formats.h"
#include "core/results/budget/fit.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

// `path` gives the format.
absl::StatusOr<FittedFile> Fit(size_t bytes, absl::FunctionRef<absl::StatusOr<Tuner>()> make_tuner,
                               Model model, const std::vector<NamedCamera>& cameras,
                               const fs::path& path, std::vector<std::string>& warnings) {
  constexpr size_t kLeastBytesEach = 8;  // Of a plain export, which takes a while to try.
  const auto encode = [&](const Model& some) -> absl::StatusOr<std::string> {
    warnings.clear();
    ASSIGN_OR_RETURN(const Encoded file, EncodeModel(some, path, warnings, cameras));
    return file.head + std::string(file.body.view());
  };
  if (model.size() * kLeastBytesEach < bytes) {
    ASSIGN_OR_RETURN(std::string whole, encode(model));
    if (whole.size() <= bytes) return FittedFile{std::move(whole), model.size()};
  }
  ASSIGN_OR_RETURN(Tuner tuner, make_tuner());
  if (path.extension() == ".sog") return FitSog(tuner, std::move(model), cameras, bytes);
  if (path.extension() == ".splat") LowerShDegree(model, 0);
  return FitByCount(tuner, std::move(model), bytes, encode);
}

}  // namespace

bool TakesBudget(std::string_view format) {
  return format == "sog" || format == "html" || format == "spz" || format == "splat" ||
         format == "compressed.ply";
}

absl::Status CheckBudget(std::string_view format, size_t bytes) {
  constexpr size_t kLeastForModel = 50'000;  // A .sog's tables take a third of that.
  const size_t least =
      format == "html" ? ViewerPage::OwnBytes() + 4 * kLeastForModel / 3 : kLeastForModel;
  if (bytes >= least) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "--max-megabytes leaves model.%s no room for a model%s. Raise it to %.2f or more.",
      std::string(format), format == "html" ? " beside its viewer" : "",
      std::ceil(double(least) / 1e4) / 100));
}

absl::StatusOr<size_t> ExportWithin(size_t bytes,
                                    absl::FunctionRef<absl::StatusOr<Tuner>()> make_tuner,
                                    Model model, Presentation presentation, const fs::path& path,
                                    std::vector<std::string>& warnings) {
  FittedFile file;
  if (path.extension() == ".html") {
    const ViewerPage page(model, presentation);
    Transform(model, page.motion());
    Transform(presentation.cameras, page.motion());
    const auto make_moved = [&] {
      absl::StatusOr<Tuner> tuner = make_tuner();
      if (tuner.ok()) tuner->placement = tuner->placement.Then(page.motion());
      return tuner;
    };
    const Vec3d offset = model.offset;
    ASSIGN_OR_RETURN(file,
                     Fit(page.RoomForSog(bytes), make_moved, std::move(model), presentation.cameras,
                         fs::path(path).replace_extension(".sog"), warnings));
    ASSIGN_OR_RETURN(file.bytes, page.Holding(file.bytes, offset));
  } else {
    ASSIGN_OR_RETURN(
        file, Fit(bytes, make_tuner, std::move(model), presentation.cameras, path, warnings));
  }
  RETURN_IF_ERROR(WriteFileAtomically(path, {file.bytes}));
  return file.gaussians;
}

}  // namespace splatkiln
