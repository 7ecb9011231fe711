#include "core/remedies/depth_file.h"

#include <cmath>
#include <opencv2/core.hpp>

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/capture_files.h"

namespace splatkiln {
namespace {

bool HasShapeOf(const Lens& lens, int width, int height) {
  constexpr double kTolerance = 0.03;
  return std::abs(double(width) * lens.height / height / lens.width - 1) <= kTolerance;
}

GreyImage Rotated(const GreyImage& map, cv::RotateFlags way) {
  cv::Mat1w rotated;
  cv::rotate(cv::Mat(map.values).reshape(1, map.height), rotated, way);
  return {map.height, map.width, {rotated.begin(), rotated.end()}};
}

}  // namespace

absl::StatusOr<GreyImage> ReadDepthFile(const MappedPhoto& photo, const fs::path& folder,
                                        const fs::path& root) {
  const CaptureFiles files(root);
  fs::path path = (folder / photo.name).replace_extension(".png");
  if (!IsFile(path)) path = folder / path.filename();
  RETURN_IF_ERROR(files.CheckInside(path));
  if (!IsFile(path)) {
    return absl::NotFoundError(absl::StrFormat(
        "%s is missing. --depths needs a PNG for each training photo, under the photo's name.",
        files.Name(path)));
  }
  ASSIGN_OR_RETURN(GreyImage map, files.Parse(path, DecodeGreyPng));
  if (HasShapeOf(photo.lens, map.width, map.height)) return map;
  // Programs that heed EXIF make an upright map of a photo that is stored on its side.
  const bool lies_on_its_side = photo.orientation == 6 || photo.orientation == 8;
  if (lies_on_its_side && HasShapeOf(photo.lens, map.height, map.width)) {
    return Rotated(
        map, photo.orientation == 6 ? cv::ROTATE_90_COUNTERCLOCKWISE : cv::ROTATE_90_CLOCKWISE);
  }
  return files.Invalid(
      path, absl::StrFormat("the map is %dx%d but its photo is %dx%d. Make it from that photo.",
                            map.width, map.height, photo.lens.width, photo.lens.height));
}

}  // namespace splatkiln
