#include "core/results/export/convert.h"

#include "common/bytes.h"
#include "core/math/activation.h"
#include "core/model/edits.h"
#include "core/model/formats/formats.h"
#include "core/model/formats/paper_folder.h"
#include "core/model/formats/ply.h"
#include "tests/model/example_model.h"
#include "tests/model/example_stage.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Converting : public FolderTest {
 protected:
  Converting() { Must(WritePly(model_, conversion_.input)); }

  Model Converted() {
    warnings_ = Must(Convert(conversion_)).warnings;
    return Must(ReadModel(conversion_.output, warnings_));
  }
  std::string Refusal() { return Convert(conversion_).status().ToString(); }

  Model model_ = ExampleModel(200, 3);
  Conversion conversion_{.input = Path("model.ply"), .output = Path("out.ply")};
};

// Level cameras on half a ring about `up`, looking well down.
std::vector<NamedCamera> HalfRing(Vec3d up) {
  std::vector<NamedCamera> cameras;
  const Mat3d tilt = RotationMatrix(RotationBetween(up, {0, -1, 0}));
  for (int i = 0; i < 12; ++i) {
    const Quatd turn = Quatd{1, 0.3, 0, 0} * Quatd{std::cos(i * 0.14), 0, std::sin(i * 0.14), 0};
    cameras.push_back({"a", {64, 48, 50, 50, 30, 20, RotationMatrix(turn) * tilt, {0, 0, 3}}});
  }
  return cameras;
}

TEST_F(Converting, CropsAndDropsFaintGaussians) {
  conversion_.box = {{9, 9, 0}, {0, -9, -9}};
  conversion_.ball = {{0, 0, 0}, 0.9};
  conversion_.min_opacity = 0.4;
  std::vector<float> expected;
  for (size_t i = 0; i < model_.size(); ++i) {
    const Vec3f p = model_.position[i];
    if (p.x >= 0 && p.z <= 0 && Length(p) <= 0.9 && Sigmoid(model_.opacity_logit[i]) >= 0.4) {
      expected.push_back(model_.opacity_logit[i]);
    }
  }
  EXPECT_EQ(Converted().opacity_logit, expected);
}

TEST_F(Converting, HeldOutCamerasLeaveNoTrace) {
  conversion_.overwrite = conversion_.upright = true;
  const auto sog_with = [&](bool held_out, Vec3d their_up) {
    std::vector<NamedCamera> cameras = HalfRing({0, 0, 1});
    for (NamedCamera other : HalfRing(their_up)) {
      other.held_out = held_out;
      cameras.push_back(other);
    }
    Must(WriteCameras(cameras, {}, Path("cameras.json")));
    conversion_.output = Path("out.sog");
    Must(Convert(conversion_));
    return Get("out.sog");
  };
  EXPECT_TRUE(sog_with(true, {0, 1, 1}) == sog_with(true, {1, 0, 1}));
  EXPECT_FALSE(sog_with(false, {0, 1, 1}) == sog_with(false, {1, 0, 1}));
}

TEST_F(Converting, LevelsOfDetailTakeAFolderOfTheirOwn) {
  conversion_.output = Path("lod-meta.json");
  EXPECT_THAT(Refusal(), HasSubstr("--force"));
  conversion_.output = Path("town/lod-meta.json");
  ExpectSameGaussians(Converted(), model_, PrecisionOf(".sog"));
  EXPECT_THAT(Get("town/viewer.html"), HasSubstr("<title>town</title>"));
}

TEST_F(Converting, LowersTheShDegree) {
  conversion_.sh_degree = 1;
  const Model lowered = Converted();
  ASSERT_EQ(lowered.sh_degree, 1);
  EXPECT_EQ(lowered.sh[199 * 4 + 3].z, model_.sh[199 * 16 + 3].z);
}

TEST_F(Converting, TurnsThenScalesThenMoves) {
  conversion_.rotate_degrees = {90, 0, 90};
  conversion_.scale = 2;
  conversion_.translation = {10, 0, 0};
  const Vec3f p = model_.position[0];
  EXPECT_LT(Length(Converted().position[0] - Vec3f{2 * p.z + 10, 2 * p.x, 2 * p.y}), 1e-5);
}

TEST_F(Converting, AFarMoveBecomesTheOffset) {
  conversion_.translation = {4e6, 0, 0};
  const Model moved = Converted();
  EXPECT_EQ(moved.offset.x, 4e6);
  EXPECT_EQ(moved.position[0].x, model_.position[0].x);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("offset")));
}

TEST_F(Converting, UprightTurnsTheCamerasUpToMinusY) {
  conversion_.upright = true;
  EXPECT_THAT(Refusal(), HasSubstr("--up"));
  const Vec3d up = Normalized(Vec3d{1, 2, 3});
  Must(WriteCameras(HalfRing(up), {}, Path("cameras.json")));
  const Model upright = Converted();
  for (size_t i = 0; i < model_.size(); ++i) {
    ASSERT_NEAR(-upright.position[i].y, Dot(model_.position[i].As<double>(), up), 0.04);
  }
}

TEST_F(Converting, CutsOutLevelsAndCentresByTheCamerasBesideTheModel) {
  conversion_.cut_out = conversion_.upright = conversion_.center = true;
  EXPECT_THAT(Refusal(), HasSubstr("what the subject is"));
  Stage stage = FigureInAPark();
  stage.TurnPhotos(6);
  stage.Tumble();
  Must(WritePly(stage.model, conversion_.input));
  Must(WriteCameras(stage.cameras, {}, Path("cameras.json")));
  EXPECT_EQ(Must(ReadCameras(Path("cameras.json"), {}))[0].orientation, 6);
  const Model figure = Converted();
  for (size_t i = 0; i < figure.size(); ++i) {
    ASSERT_LT(Length(figure.position[i]), 0.9);
    if (BaseColor(figure, i).x > 0.9) {
      ASSERT_LT(figure.position[i].y, 0);
    }
  }
}

TEST_F(Converting, LasHoldsFarCoordinatesAndColors) {
  model_.offset = {500'000, 4'100'000, 300};
  model_.sh[7 * model_.sh_count()] = Map({1, 0.2, 0}, DcFromColor<float>);
  Must(WritePly(model_, conversion_.input));
  conversion_.output = Path("out.las");
  const auto seventh = [&] {
    Must(Convert(conversion_));
    const std::string las = Get("out.las");
    EXPECT_EQ(las.size(), 227 + 200 * 26);
    EXPECT_EQ(LoadBytes<uint32_t>(&las[107]), 200);
    const char* point = &las[227 + 7 * 26];
    EXPECT_THAT((LoadBytes<std::array<uint16_t, 3>>(point + 20)), ElementsAre(65535, 13107, 0));
    return LoadBytes<Vec3<int32_t>>(point).As<double>() * LoadBytes<Vec3d>(&las[131]) +
           LoadBytes<Vec3d>(&las[155]);
  };
  const Vec3d p = PositionOf(model_, 7);
  EXPECT_LT(Length(seventh() - p), 1e-6);
  conversion_.overwrite = true;
  conversion_.up = {0, -1, 0};
  EXPECT_LT(Length(seventh() - Vec3d{p.x, p.z, -p.y}), 1e-6);
}

TEST_F(Converting, UpsideDownIsTurnedToo) {
  conversion_.up = {0, 5, 0};
  EXPECT_NEAR(Converted().position[0].y, -model_.position[0].y, 1e-6);
}

TEST_F(Converting, ThePapersFolderGetsCamerasThatMovedWithTheModel) {
  const std::vector<NamedCamera> cameras = HalfRing({0, 0, 1});
  Must(WriteCameras(cameras, {}, Path("cameras.json")));
  conversion_.output = Path("paper");
  conversion_.rotate_degrees = {10, 20, 30};
  conversion_.translation = {1, 2, 3};
  const Model moved = Converted();
  const Camera camera =
      Must(ReadCameras(FindCameras(NewestPaperModel(Path("paper"))), {}))[3].camera;
  EXPECT_LT(Length(camera.ToCamera(moved.position[0].As<double>()) -
                   cameras[3].camera.ToCamera(model_.position[0].As<double>())),
            1e-5);
  EXPECT_EQ(camera.cx, 30);
  EXPECT_THAT(Get("paper/input.ply"), HasSubstr("property uchar red"));
}

TEST_F(Converting, ThePapersFolderIsReadAtItsLastIteration) {
  Must(WritePaperFolder(ExampleModel(3, 0), {.iteration = 7000, .source_path = "a'), b\\"},
                        Path("paper")));
  Must(WritePaperModel(model_, 30000, Path("paper")));
  EXPECT_EQ(Must(ReadModel(Path("paper"), warnings_)).size(), 200);
  EXPECT_THAT(Get("paper/cfg_args"), HasSubstr(R"(source_path='a\x27\x29\x2c b\\', )"));
}

TEST_F(Converting, OverwritesOnlyWhenTold) {
  Put("out.ply", "precious");
  EXPECT_THAT(Refusal(), HasSubstr("--force"));
  conversion_.overwrite = true;
  conversion_.ball = {{99, 0, 0}, 1};
  EXPECT_THAT(Refusal(), HasSubstr("no Gaussian is left"));
  EXPECT_EQ(Get("out.ply"), "precious");
  conversion_.ball.reset();
  EXPECT_EQ(Converted().size(), 200);
}

TEST_F(Converting, RefusesNonsense) {
  conversion_.scale = -1;
  EXPECT_THAT(Refusal(), HasSubstr("--scale"));
  conversion_.scale = NAN;
  EXPECT_THAT(Refusal(), HasSubstr("finite"));
}

TEST(Transform, ColorsFollowTheTurn) {
  const Model model = ExampleModel(1, 3);
  Model turned = model;
  const Similarity turn{.rotation = Normalized(Quatd{0.3, -0.5, 0.7, 0.2})};
  Transform(turned, turn);
  const auto color = [](const Model& of, Vec3d direction) {
    Vec3f sum{};
    for (int k = 0; k < kMaxShCount; ++k) sum += of.sh[k] * ShBasis(direction.As<float>())[k];
    return sum;
  };
  for (uint64_t i = 0; i < 30; ++i) {
    const Vec3d direction = Normalized(Random(i).Normal3().As<double>());
    EXPECT_LT(Length(color(turned, turn.Apply(direction)) - color(model, direction)), 1e-5);
  }
}

}  // namespace
}  // namespace splatkiln
