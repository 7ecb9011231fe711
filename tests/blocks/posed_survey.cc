#include "tests/blocks/posed_survey.h"

#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/files.h"
#include "common/status_macros.h"
#include "core/capture/writers/pose_files.h"
#include "core/image/photo_codec.h"
#include "core/image/photo_ops.h"
#include "core/math/random.h"
#include "tests/posing/town.h"

namespace splatkiln::posing {
namespace {

Interpolator Enlarger(int width, int height, double factor) {
  const int columns = int(width * factor), rows = int(height * factor);
  std::vector<Vec2<float>> sources;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      sources.push_back(
          {float((x + 0.5) * width / columns - 0.5), float((y + 0.5) * height / rows - 0.5)});
    }
  }
  return {columns, std::move(sources)};
}

}  // namespace

absl::Status WritePosedSurvey(int photos, int width, const std::filesystem::path& folder,
                              double enlargement) {
  constexpr int kPointsPerPhoto = 40;
  const Optics optics = PlainLens(width, width * 3 / 4);
  const std::vector<Shot> shots = Survey(photos, optics);
  const OpticsTerms& terms = optics.terms;
  ASSIGN_OR_RETURN(const Lens lens,
                   Lens::Make(*FindColmapLensModel("SIMPLE_PINHOLE"), optics.width, optics.height,
                              {terms[kFocal], terms[kCenterX], terms[kCenterY]}));
  Reconstruction survey = {.lenses = {lens},
                           .photos = std::vector<PosedPhoto>(shots.size()),
                           .points = std::vector<SeedPoint>(shots.size() * kPointsPerPhoto)};
  const Interpolator enlarge = Enlarger(optics.width, optics.height, enlargement);
  RETURN_IF_ERROR(MakeFolders(folder / "images"));
  RETURN_IF_ERROR(ForEachInParallel(shots.size(), {}, [&](size_t i) -> absl::Status {
    const Pose& pose = shots[i].pose;
    survey.photos[i] = {PhotoId(i), absl::StrFormat("%06d.jpg", i), 0, pose.rotation,
                        -(pose.rotation * pose.center)};
    const Photo photo = Town().Photograph(shots[i]);
    for (size_t point = i * kPointsPerPhoto; point < (i + 1) * kPointsPerPhoto; ++point) {
      const Vec3d share = Random(point).Uniform3().As<double>();
      const int x = int(share.x * (photo.width - 1)), y = int(share.y * (photo.height - 1));
      const Vec3d ray = pose.rotation.TransposeTimes(optics.Unproject({x + 0.5, y + 0.5}));
      const uint8_t* rgb = &photo.rgb[3 * (size_t(y) * photo.width + x)];
      survey.points[point] = {pose.center + ray * Town().Distance(pose.center, ray),
                              {rgb[0], rgb[1], rgb[2]}};
    }
    ASSIGN_OR_RETURN(const std::string jpeg,
                     EncodeJpeg(enlargement == 1 ? photo : enlarge(photo), 90));
    return WriteAt(folder / "images" / survey.photos[i].name, 0, jpeg);
  }));
  ASSIGN_OR_RETURN(const NamedFiles model, ColmapFiles(survey));
  return WriteFiles(folder / "sparse/0", model);
}

}  // namespace splatkiln::posing
