#include "core/model/subject/subject.h"

#include <algorithm>

#include "core/model/subject/up.h"
#include "tests/model/example_stage.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

double DegreesOff(const Stage& stage) {
  return std::acos(Min(1.0, Dot(FindUp(stage.model, AsHeld(stage.cameras)), stage.up))) / kDegree;
}

size_t CountOf(const Model& model, Vec3f color) {
  return std::ranges::count_if(
      model.sh, [&](Vec3f dc) { return Length(Map(dc, ColorFromDc<float>) - color) < 0.01; });
}

TEST(Up, FollowsTheCamerasWithOrWithoutGround) {
  Stage park = FigureInAPark(), alone;
  alone.AddFigure();
  alone.AddRing(180);
  for (Stage* stage : {&park, &alone}) {
    stage->Tumble();
    EXPECT_LT(DegreesOff(*stage), 0.5);
  }
}

TEST(Up, PortraitPhotosStandUpWithOrWithoutTheirExif) {
  for (const int orientation : {6, 1}) {
    Stage stage = FigureInAPark();
    stage.TurnPhotos(orientation);
    stage.Tumble();
    EXPECT_LT(DegreesOff(stage), 0.5) << orientation;
    EXPECT_EQ(AsHeld(stage.cameras)[0].width, 64);
  }
}

TEST(Up, ExifDecidesWhereTheCamerasAllFaceOneWay) {
  Stage stage;
  stage.AddFigure();
  for (const double y : {-1, 0, 1}) stage.AddCamera({4, y, 1}, {0, y, 1});
  stage.TurnPhotos(6);
  stage.Tumble();
  EXPECT_LT(DegreesOff(stage), 0.5);
}

TEST(Up, TheGroundTellsHowFarCamerasThatFaceOneWayLookDown) {
  Stage stage;
  stage.AddSurroundings();
  for (const double y : {-1, 0, 1}) stage.AddCamera({4, y, 2.3}, {0, y, 0});
  stage.Tumble();
  EXPECT_LT(DegreesOff(stage), 0.5);
}

TEST(Up, AFewPhotosTakenAskewHaveNoSay) {
  Stage stage;
  stage.AddFigure();
  stage.AddRing();
  for (int i = 0; i < 4; ++i) stage.cameras[i].camera = Turned(stage.cameras[i].camera, 1);
  EXPECT_LT(DegreesOff(stage), 0.5);
}

TEST(Subject, LandIsBelowADroneThatLooksStraightDown) {
  Stage stage;
  stage.AddDisc(0, 12, 0.6);
  for (int i = 0; i < 24; ++i) {
    const double way = i % 12 < 6 ? 1 : -1;
    const Vec3d eye = {3.0 * (i % 6) - 8, 4 * std::floor(i / 6.0) - 6, 3};
    stage.cameras.push_back({"a", LookingAt(LensOf(64, 48, 45), eye, eye - stage.up, {way, 0, 0})});
  }
  stage.Tumble();
  EXPECT_LT(DegreesOff(stage), 0.5);
  EXPECT_EQ(FindSubject(stage.model, stage.cameras).setting, Setting::kLand);
}

TEST(Subject, WhatFillsThePhotosIsNotAlone) {
  for (const double radius : {1, 3}) {
    Stage stage;
    stage.AddBall({0, 0, 0.8}, radius, kBlue, 5000);
    stage.AddRing(150);
    EXPECT_EQ(FindSubject(stage.model, stage.cameras).setting,
              radius == 1 ? Setting::kAlone : Setting::kSurrounded);
  }
}

TEST(Subject, ItsBoxHoldsTheFigureAndUprightCentresItOnce) {
  Stage stage = FigureInAPark();
  const Subject level = FindSubject(stage.model, stage.cameras);
  EXPECT_EQ(level.setting, Setting::kSurrounded);
  EXPECT_LT(Length(level.low - Vec3d{-0.5, -0.5, 0}), 0.08);
  EXPECT_LT(Length(level.high - Vec3d{0.5, 0.8, 1.6}), 0.08);

  const Vec3d crown = stage.Tumble().Apply(Vec3d{0, 0.15, 1.6});
  const Similarity upright = FindSubject(stage.model, stage.cameras).Upright();
  EXPECT_LT(Length(upright.Apply(crown) - Vec3d{0, -0.8, 0}), 0.15);
  Transform(stage.model, upright);
  Transform(stage.cameras, upright);
  const Subject again = FindSubject(stage.model, stage.cameras);
  EXPECT_EQ(again.up.y, -1);
  EXPECT_LT(Length(again.center), 0.03);
}

TEST(CutOut, KeepsTheWholeFigureAndNothingElse) {
  for (const double degrees : {360, 150}) {
    Stage stage;
    stage.AddFigure();
    stage.AddSurroundings();
    stage.AddRing(degrees);
    stage.Tumble();
    Must(CutOut(stage.model, stage.cameras, FindUp(stage.model, AsHeld(stage.cameras))));
    EXPECT_EQ(CountOf(stage.model, kGrey), 0) << degrees;
    EXPECT_EQ(CountOf(stage.model, kRed), 500);
    EXPECT_EQ(CountOf(stage.model, kGreen), 100);
    EXPECT_GT(CountOf(stage.model, kBlue), 450);  // It touches the ground.
    EXPECT_EQ(FindSubject(stage.model, stage.cameras).setting, Setting::kAlone);
  }
}

TEST(CutOut, KeepsATableThatThePhotosFrameButNotAPlatformThatTheyDoNot) {
  for (const double radius : {1.1, 2.9}) {
    Stage stage;
    stage.AddFigure(0.7);
    stage.AddDisc(0.7, radius, 0.1);
    const size_t top = CountOf(stage.model, kGrey);
    stage.AddDisc(0, 6, 0.15);
    stage.AddRing(360, 1.2);
    Must(CutOut(stage.model, stage.cameras, FindUp(stage.model, AsHeld(stage.cameras))));
    EXPECT_EQ(CountOf(stage.model, kGrey), radius < 2 ? top : 0);
    EXPECT_EQ(CountOf(stage.model, kRed), 500);
  }
}

TEST(CutOut, KeepsALowFootThoughTheGroundIsRoughFartherOut) {
  Stage stage;
  stage.AddDisc(0, 6, 0.08);
  for (size_t i = 0; i < stage.model.size(); ++i) {
    Vec3f& position = stage.model.position[i];
    if (Length(position) > 2) position.z = 0.04F * Random(i).Normal();
  }
  stage.AddFigure();
  for (int i = 0; i < 50; ++i) stage.AddBlob({0.2 + 0.015 * i, 0, 0.09}, 0.015, kGreen);
  stage.AddRing();
  Must(CutOut(stage.model, stage.cameras, FindUp(stage.model, AsHeld(stage.cameras))));
  EXPECT_EQ(CountOf(stage.model, kGreen), 100 + 50);
  EXPECT_EQ(CountOf(stage.model, kGrey), 0);
}

TEST(CutOut, LeavesARoomAsItIs) {
  Stage stage = Room();
  EXPECT_EQ(FindSubject(stage.model, stage.cameras).setting, Setting::kRoom);
  EXPECT_THAT(
      CutOut(stage.model, stage.cameras, FindUp(stage.model, AsHeld(stage.cameras))).ToString(),
      testing::HasSubstr("no one subject"));
  EXPECT_EQ(stage.model.size(), 1500);
}

}  // namespace
}  // namespace splatkiln
