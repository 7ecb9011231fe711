// Writes an aerial survey of the generated town, of any size, with its true poses.
#include "absl/strings/str_format.h"
#include "common/cancellable.h"
#include "common/files.h"
#include "common/program/flags.h"
#include "common/status_macros.h"
#include "core/capture/writers/pose_files.h"
#include "core/image/photo_codec.h"
#include "core/math/random.h"
#include "tests/posing/town.h"

namespace splatkiln::posing {
namespace {

constexpr int kPointsPerPhoto = 40;

struct Settings {
  std::string folder;
  int photos = 1000;
  int width = 640;
};

absl::Status Write(const Settings& settings) {
  const std::filesystem::path folder = settings.folder;
  const Optics optics = PlainLens(settings.width, settings.width * 3 / 4);
  const std::vector<Shot> shots = Survey(settings.photos, optics);
  const OpticsTerms& terms = optics.terms;
  ASSIGN_OR_RETURN(const Lens lens,
                   Lens::Make(*FindColmapLensModel("SIMPLE_PINHOLE"), optics.width, optics.height,
                              {terms[kFocal], terms[kCenterX], terms[kCenterY]}));
  Reconstruction survey = {.lenses = {lens},
                           .photos = std::vector<PosedPhoto>(shots.size()),
                           .points = std::vector<SeedPoint>(shots.size() * kPointsPerPhoto)};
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
    ASSIGN_OR_RETURN(const std::string jpeg, EncodeJpeg(photo, 90));
    return WriteAt(folder / "images" / survey.photos[i].name, 0, jpeg);
  }));
  ASSIGN_OR_RETURN(const NamedFiles model, ColmapFiles(survey));
  return WriteFiles(folder / "sparse/0", model);
}

}  // namespace
}  // namespace splatkiln::posing

int main(int argc, char** argv) {
  splatkiln::posing::Settings settings;
  const splatkiln::Command command("town_capture", "Writes a posed survey of a generated town");
  command.Add({.names = "FOLDER", .help = "A new folder", .required = true}, &settings.folder);
  command.Add({"--photos", "How many"}, &settings.photos, 3);
  command.Add({"--width", "Of each, in pixels"}, &settings.width, 16);
  command.OnRun([&] { return splatkiln::posing::Write(settings); });
  return command.Main(argc, argv);
}
