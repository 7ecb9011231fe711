#include "core/remedies/released_calibration.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/must.h"

namespace splatkiln {
namespace {

using Json = nlohmann::json;
using testing::ElementsAre;

std::string Stored(const Json& photo) {
  std::string bytes;
  Json::to_cbor({{"version", 1}, {"notes", {"a note"}}, {"photos", Json::array({photo})}}, bytes);
  return bytes;
}

Json Gain(double gain) { return {{gain, 0, 0}, {0, gain, 0}, {0, 0, gain}, {0, 0, 0}}; }

class ReleasedCalibrationTest : public testing::Test {
 protected:
  Scene scene_ = {.train = {{.photo = {2, 1, {255, 255, 255, 100, 100, 100}}}}};
  const View& view_ = scene_.train[0];
};

TEST_F(ReleasedCalibrationTest, ADarkenedHighlightLosesItsWeight) {
  EXPECT_THAT(Must(ApplyReleasedCalibration(Stored({{"color", Gain(0.8)}}), scene_)),
              ElementsAre("a note"));
  EXPECT_THAT(view_.photo.rgb, ElementsAre(204, 204, 204, 80, 80, 80));
  EXPECT_THAT(view_.photo.weight, ElementsAre(16, 255));
}

TEST_F(ReleasedCalibrationTest, AGridsNodesRunAcrossFirst) {
  Json grid;
  for (int node = 0; node < 60; ++node) grid.push_back({node % 5 * 0.1, node / 5 % 4 * 0.1, 0});
  Must(ApplyReleasedCalibration(Stored({{"color", Gain(1)}, {"grid", grid}}), scene_));
  EXPECT_THAT(view_.photo.rgb, ElementsAre(255, 255, 255, 130, 115, 100));
}

TEST_F(ReleasedCalibrationTest, MasksAndPosesAreTaken) {
  Must(ApplyReleasedCalibration(Stored({{"mask", {2, 1, Json::binary({0, 255})}},
                                        {"pose", {{0, 1, 0}, {-1, 0, 0}, {0, 0, 1}, {1, 2, 3}}}}),
                                scene_));
  EXPECT_THAT(view_.photo.weight, ElementsAre(0, 255));
  EXPECT_EQ(Length(view_.camera.ToCamera({1, 0, 0}) - Vec3d{1, 1, 3}), 0);
}

TEST_F(ReleasedCalibrationTest, DamageAndOtherScenesAreRefused) {
  const std::string bytes = Stored({{"color", Gain(1)}});
  EXPECT_TRUE(absl::IsDataLoss(ApplyReleasedCalibration(bytes.substr(0, 30), scene_).status()));
  Scene larger = {.train = {view_, view_}};
  EXPECT_TRUE(absl::IsDataLoss(ApplyReleasedCalibration(bytes, larger).status()));
}

}  // namespace
}  // namespace splatkiln
