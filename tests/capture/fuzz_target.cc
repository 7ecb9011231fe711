// The libFuzzer target that fuzz.sh builds. Every parser gets every input.

#include <cstdlib>
#include <fstream>

#include "core/capture/readers/colmap_model.h"
#include "core/capture/readers/other_tools.h"
#include "core/capture/readers/point_ply.h"
#include "core/capture/readers/transforms_json.h"
#include "core/capture/readouts_file.h"
#include "core/capture/views/pinhole_views.h"
#include "core/example/project_files.h"
#include "core/image/exif.h"

namespace splatkiln {
namespace {

Lens SeedLens() {
  return *Lens::Make(*FindColmapLensModel("OPENCV"), 8, 6, {7, 7, 4, 3, 0.1, 0, 0, 0});
}

void WriteSeeds(const fs::path& corpus) {
  const Reconstruction reconstruction = {{SeedLens()},
                                         {{0, "a.png", 0, Mat3d::Identity(), {1, 2, 3}},
                                          {1, "b.png", 0, Mat3d::Identity(), {1, 2, 4}}},
                                         {{{1, 2, 3}, {4, 5, 6}}},
                                         {{0, 2}, {{0, {1, 2}}, {1, {3, 4}}}}};
  int count = 0;
  const auto add = [&](const std::string& bytes) {
    std::ofstream(corpus / std::to_string(count++)) << bytes;
  };
  using enum ExampleFormat;
  for (const ExampleFormat format : {kColmapBinary, kColmapText, kNerfstudio, kBlender}) {
    const NamedFiles files = *ProjectFiles(reconstruction, format);
    for (const auto& [name, bytes] : files) add(bytes);
  }
  add("3 1 0 0 0 1 2 3 7 7 0.01 0 0 a.png\n");  // A rolling shutter.
  const Photo photo = {2, 2, std::vector<uint8_t>(12, 9), {1, 2, 3, 4}};
  add(*EncodePng(photo));
  std::string jpeg = *EncodeJpeg(photo, 50);
  add(jpeg);
  MarkAsPanorama(jpeg);
  // EXIF with an iPhone's maker note.
  using namespace std::string_literals;
  add(jpeg.insert(2,
                  "\xFF\xE1\0\x68"
                  "Exif\0\0MM\0*\0\0\0\x08"
                  "\0\1\x87\x69\0\4\0\0\0\1\0\0\0\x1A\0\0\0\0"
                  "\0\1\x92\x7C\0\7\0\0\0\x34\0\0\0\x2C\0\0\0\0"
                  "Apple iOS\0\0\1MM\0\1\0\x08\0\x0A\0\0\0\3\0\0\0\x1C"s +
                      std::string(24, '\1')));
}

// Whatever a parser accepts must be fit to use.
void CheckLens(const Lens& lens) {
  if (lens.width > 2000 || lens.height > 2000) return;  // Loading plans at the photo's size.
  const ViewPlan plan(lens);
  for (const PinholeView& view : plan.views()) {
    if (view.camera.width < 1 || view.camera.height < 1 || !(view.camera.fx > 0)) std::abort();
  }
}

void CheckCapture(const Capture& capture) {
  for (const PosedPhoto& photo : capture.photos()) {
    if (photo.name.empty() || !(std::abs(Length(photo.rotation.x) - 1) < 1e-6)) std::abort();
  }
  if (!capture.reconstruction.lenses.empty()) CheckLens(capture.reconstruction.lenses[0]);
}

void ParseEveryWay(std::string_view bytes) {
  for (const Encoding encoding : {Encoding::kBinary, Encoding::kText}) {
    ColmapModelParser cameras(/*keep_tracks=*/false);
    if (cameras.ParseCameras(bytes, encoding).ok()) CheckCapture(cameras.capture());
    ColmapModelParser rest(/*keep_tracks=*/true);
    rest.ParseCameras("1 PINHOLE 8 6 7 7 4 3", Encoding::kText).IgnoreError();
    if (rest.ParseImages(bytes, encoding).ok()) CheckCapture(rest.capture());
    rest.ParsePoints(bytes, encoding).IgnoreError();
  }
  // The working folder is empty, and confines the paths that an input names.
  const auto capture = ParseTransforms(CaptureFiles("."), "./transforms.json", bytes, "");
  if (capture.ok()) CheckCapture(*capture);
  bool is_local = false;
  const auto size_of = [](const std::string& /*name*/) { return PhotoSize{8, 6}; };
  for (const absl::StatusOr<Capture>& other :
       {ParseRealityScanCsv(bytes, size_of), ParseMetashapeXml(bytes, is_local),
        ParseOpenSfm(bytes)}) {
    if (other.ok()) CheckCapture(*other);
  }
  if (Capture polycam; ParsePolycamCamera(bytes, "a", polycam).ok()) CheckCapture(polycam);
  Capture rolling = {
      .reconstruction = {{SeedLens()}, {{0, "a.png", 0, Mat3d::Identity(), {1, 2, 3}}}}};
  if (ApplyReadouts(bytes, rolling.reconstruction).ok()) CheckCapture(rolling);
  if (bytes.starts_with("ply")) {
    std::ofstream("points.ply") << bytes;
    ReadPointPly(CaptureFiles("."), "points.ply").IgnoreError();
    CountPlyPoints(CaptureFiles("."), "points.ply");
    fs::remove("points.ply");
  }
  const auto size = ReadPhotoSize(bytes);
  if (size.ok() && size->width * size->height < 100'000) {
    DecodePhoto(bytes).IgnoreError();
    DecodeGreyPng(bytes).IgnoreError();
  }
  ReadExif(bytes);
}

}  // namespace
}  // namespace splatkiln

// The first argument is the corpus's folder.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  splatkiln::WriteSeeds((*argv)[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  splatkiln::ParseEveryWay({reinterpret_cast<const char*>(data), size});
  return 0;
}
