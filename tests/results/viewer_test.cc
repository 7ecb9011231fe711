// Opens pages in Chromium, and looks at them.
#include "absl/strings/str_cat.h"
#include "core/image/photo_codec.h"
#include "core/results/export/export.h"
#include "tests/model/example_stage.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

using testing::HasSubstr;

// The pixels of one pure colour, in shares of the picture's sides.
struct Patch {
  double area = 0, x = 0, y = 0;
  bool touches_edge = false;
};

class Viewer : public FolderTest {
 protected:
  void Open(const Stage& stage, int width, int height, const std::string& title = "figure") {
    Must(Export(stage.model, {title, stage.cameras}, Path("model.html"), warnings_));
    seen_ = OutputOf({"node", SPLATKILN_BROWSE, "file://" + Path("model.html").string(), Path(""),
                      absl::StrCat(width), absl::StrCat(height)});
    EXPECT_THAT(seen_, HasSubstr(R"("requests":[],"errors":[])"));
  }

  Patch Find(const std::string& when, Vec3f color) const {
    const Photo picture = Must(DecodePhoto(Get(when + ".png")));
    Patch patch;
    for (int y = 0; y < picture.height; ++y) {
      for (int x = 0; x < picture.width; ++x) {
        const uint8_t* rgb = &picture.rgb[size_t{3} * (y * picture.width + x)];
        if (Length(Vec3<uint8_t>{rgb[0], rgb[1], rgb[2]}.As<float>() - color * 255) > 60) continue;
        patch.area += 1;
        patch.x += x;
        patch.y += y;
        patch.touches_edge |= x % (picture.width - 1) == 0 || y % (picture.height - 1) == 0;
      }
    }
    return {patch.area / (picture.width * picture.height), patch.x / (patch.area * picture.width),
            patch.y / (patch.area * picture.height), patch.touches_edge};
  }

  void ExpectFigureWholeAndUpright(const std::string& when) const {
    const Patch head = Find(when, kRed), body = Find(when, kBlue);
    EXPECT_GT(head.area + body.area, 0.03) << when;
    EXPECT_FALSE(head.touches_edge || body.touches_edge) << when;
    EXPECT_NEAR(head.x, 0.5, 0.15) << when;
    EXPECT_NEAR(head.x, body.x, 0.1) << when;
    EXPECT_LT(head.y, 0.45) << when;
    EXPECT_GT(body.y, 0.53) << when;
  }

  void ExpectADragToOrbit() const {
    EXPECT_THAT(seen_, HasSubstr(R"("controls":"orbit")"));
    ExpectFigureWholeAndUpright("before");
    ExpectFigureWholeAndUpright("after");
    const Patch before = Find("before", kGreen), after = Find("after", kGreen);
    EXPECT_GT(before.area, 0);
    EXPECT_GT(std::hypot(after.x - before.x, after.y - before.y), 0.02) << "The nose stood still";
  }

  std::string seen_;
};

TEST_F(Viewer, OpensOfflineOnTheSubjectAndOrbitsIt) {
  Stage stage = FigureInAPark();
  stage.TurnPhotos(6);
  stage.Tumble();
  const std::string title = "</title><script>throw 1</script> &amp; {{model}}";
  Open(stage, 400, 240, title);
  ExpectADragToOrbit();
  EXPECT_THAT(seen_, HasSubstr(absl::StrCat(R"("title":")", title, "\"")));
}

TEST_F(Viewer, APhoneShowsAFarHugeModelWithoutCamerasOnWhite) {
  Stage stage;
  stage.AddFigure();
  Transform(stage.model, {RotationBetween(stage.up, {0, -1, 0}), 1, {}});
  Transform(stage.model, {Quatd{1, 0, 1, 0}, 5000, {4e9, 0, 0}});
  Open(stage, 240, 480);
  ExpectADragToOrbit();
  EXPECT_GT(Find("before", {1, 1, 1}).area, 0.5);
}

TEST_F(Viewer, AWallFillsTheFirstView) {
  Stage stage;
  for (int across = -18; across <= 18; ++across) {
    for (int high = 0; high <= 16; ++high) stage.AddBlob({0, across * 0.1, high * 0.1}, 0.06, kRed);
  }
  stage.AddDisc(0, 6, 0.2);
  for (int degrees = -40; degrees <= 40; degrees += 5) {
    stage.AddCamera({4 * std::cos(degrees * kDegree), 4 * std::sin(degrees * kDegree), 1.5},
                    {0, 0, 0.8});
  }
  Open(stage, 400, 240);
  const Patch wall = Find("before", kRed);
  EXPECT_GT(wall.area, 0.45);
  EXPECT_FALSE(wall.touches_edge);
}

TEST_F(Viewer, ARoomOpensFromWithinAndLevel) {
  Stage stage = Room();
  stage.Tumble();
  Open(stage, 320, 240);
  EXPECT_THAT(seen_, HasSubstr(R"("controls":"fly")"));
  const Patch above = Find("before", kRed), below = Find("before", kBlue);
  EXPECT_GT(Min(above.area, below.area), 0.1);
  EXPECT_LT(above.y + 0.3, below.y);
  EXPECT_NE(Get("before.png"), Get("after.png"));
}

}  // namespace
}  // namespace splatkiln
