#include "core/remedies/released_calibration.h"

#include <nlohmann/json.hpp>
#include <opencv2/imgproc.hpp>
#include <optional>

#include "common/parallel.h"
#include "core/image/photo_ops.h"
#include "core/math/loss.h"

namespace splatkiln {
namespace {

using Json = nlohmann::json;

// A bilateral grid has nodes across the picture, down it, and from dark to bright. Each holds the
// share by which it raises each channel.
constexpr Vec3<int> kGridSides = {5, 4, 3};

template <typename T>
struct Affine {
  Mat3<T> matrix;
  Vec3<T> offset;
};

struct Correction {
  std::optional<Affine<float>> color;
  std::vector<Vec3f> grid;  // Follows `color`. May be empty, as may the next.
  cv::Mat1b weight;
  std::optional<Affine<double>> pose;
};

template <typename T>
Vec3<T> ReadRow(const Json& row) {
  return {row.at(0).get<T>(), row.at(1).get<T>(), row.at(2).get<T>()};
}

template <typename T>
Affine<T> ReadAffine(const Json& rows) {
  return {{ReadRow<T>(rows.at(0)), ReadRow<T>(rows.at(1)), ReadRow<T>(rows.at(2))},
          ReadRow<T>(rows.at(3))};
}

// Throws if the record is damaged.
Correction Decode(const Json& json) {
  Correction correction;
  if (json.contains("color")) correction.color = ReadAffine<float>(json["color"]);
  for (int node = 0; json.contains("grid") && node < kGridSides.x * kGridSides.y * kGridSides.z;
       ++node)
    correction.grid.push_back(ReadRow<float>(json["grid"].at(node)));
  if (json.contains("mask")) {
    const std::vector<uint8_t>& weights = json["mask"].at(2).get_binary();
    correction.weight =
        cv::Mat(weights, /*copyData=*/true).reshape(1, json["mask"].at(1).get<int>());
  }
  if (json.contains("pose")) correction.pose = ReadAffine<double>(json["pose"]);
  return correction;
}

Vec3f GridGain(const std::vector<Vec3f>& grid, Vec2<float> where, Vec3f color) {
  const Vec3f place = {where.x, where.y, (color.x + color.y + color.z) / 3};
  Vec3f gain = {1, 1, 1};
  for (int corner = 0; corner < 8; ++corner) {
    int node = 0;
    float share = 1;
    for (int axis = 2; axis >= 0; --axis) {
      const float position = Clamp(place[axis], 0.F, 1.F) * float(kGridSides[axis] - 1);
      const int index = Min(int(position), kGridSides[axis] - 2) + (corner >> axis & 1);
      node = node * kGridSides[axis] + index;
      share *= 1 - std::abs(position - float(index));
    }
    gain += grid[node] * share;
  }
  return gain;
}

// A clipped highlight that the correction darkens is only a lower bound. It keeps a little weight,
// for what no photo shows unclipped.
constexpr uint8_t kClippedWeight = 16;
constexpr float kNearlyWhite = 0.95F;

void Recolor(const Affine<float>& map, const std::vector<Vec3f>& grid, Photo& photo) {
  std::vector<uint8_t> trust;
  size_t pixel = 0;
  for (int y = 0; y < photo.height; ++y) {
    for (int x = 0; x < photo.width; ++x, ++pixel) {
      uint8_t* rgb = &photo.rgb[3 * pixel];
      const Vec3f before = Vec3<uint8_t>{rgb[0], rgb[1], rgb[2]}.As<float>() * (1.F / 255);
      Vec3f after = map.matrix * before + map.offset;
      if (!grid.empty()) {
        after = after * GridGain(grid,
                                 {(float(x) + 0.5F) / float(photo.width),
                                  (float(y) + 0.5F) / float(photo.height)},
                                 after);
      }
      bool clipped = false;
      for (int c = 0; c < 3; ++c) {
        rgb[c] = cv::saturate_cast<uint8_t>(after[c] * 255);
        clipped |= before[c] >= float(kSaturated) && after[c] < kNearlyWhite;
      }
      if (clipped && (photo.alpha.empty() || photo.alpha[pixel] == 255)) {
        trust.resize(photo.rgb.size() / 3, 255);
        trust[pixel] = kClippedWeight;
      }
    }
  }
  if (!trust.empty()) MultiplyPlane(photo.weight, trust);
}

void Apply(const Correction& correction, View& view) {
  // The release held all photos in memory too.
  if (view.source) view.photo = *view.PixelsOrBlur();
  view.source = nullptr;
  Photo& photo = view.photo;
  if (correction.color) Recolor(*correction.color, correction.grid, photo);
  if (!correction.weight.empty()) {
    std::vector<uint8_t> weight(photo.rgb.size() / 3);
    cv::Mat1b target(photo.height, photo.width, weight.data());
    cv::resize(correction.weight, target, target.size());
    MultiplyPlane(photo.weight, weight);
  }
  if (correction.pose) {
    view.camera.rotation = correction.pose->matrix;
    view.camera.translation = correction.pose->offset;
  }
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ApplyReleasedCalibration(std::string_view bytes,
                                                                  Scene& scene) {
  std::vector<std::string> notes;
  if (bytes.empty()) return notes;
  std::vector<Correction> corrections;
  try {
    const Json json = Json::from_cbor(bytes);
    json.at("notes").get_to(notes);
    for (const Json& photo : json.at("photos")) corrections.push_back(Decode(photo));
  } catch (const std::exception&) {
    corrections.clear();
  }
  if (corrections.size() != scene.train.size()) {
    return absl::DataLossError(
        "The photos' corrections are damaged, or the scene has changed since they were found. "
        "Submit the job again.");
  }
  ParallelFor(
      corrections.size(), [&](size_t i) { Apply(corrections[i], scene.train[i]); }, /*grain=*/1);
  return notes;
}

}  // namespace splatkiln
