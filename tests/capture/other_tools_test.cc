// Each fixture has an 80x60 camera at (1, 2, 3) that faces +x with +z up, and a second one beside
// it.
#include "core/capture/readers/read_capture.h"
#include "tests/capture/support.h"

namespace splatkiln {
namespace {

class OtherToolsTest : public SceneTest {
 protected:
  void Place(const char* fixture, const fs::path& poses, const fs::path& photos) const {
    WriteText(project / poses, ReadText(fs::path(FIXTURES) / fixture));
    for (const char* name : {"a.png", "b, second.png"})
      WritePng(project / photos / name, FlatPhoto(80, 60, 9));
  }

  // The point is at (0.5, 0.25) on the camera's plane. There, with k = (0.1, 0.02) and OpenCV's
  // p = (0.002, 0.004), it is stretched by 1.033203125 and moved by (0.00375, 0.001875).
  void ExpectFirstCamera(const char* format,
                         Vec2<double> expected = {73.22109375, 44.610546875}) const {
    const Capture capture = Must(ReadCapture(CaptureFiles(project), project, ""));
    EXPECT_EQ(capture.format, format);
    ASSERT_EQ(capture.photos().size(), 2);
    const PosedPhoto& photo = capture.photos()[0];
    EXPECT_EQ(photo.name, "a.png");
    const auto pixel =
        capture.LensOf(photo).Project(photo.ToCamera({5, 0, 2})).value_or(Vec2<double>{});
    EXPECT_NEAR(pixel.x, expected.x, 1e-9);
    EXPECT_NEAR(pixel.y, expected.y, 1e-9);
    EXPECT_LT(Length(capture.photos()[1].Center() - Vec3d{1, 3, 3}), 1e-9);
    EXPECT_LT(Length(capture.photos()[1].rotation.z - Vec3d{1, 0, 0}), 1e-9);
    EXPECT_EQ(Load().train.size(), 2);
  }

  void WriteCloud() const {
    WriteText(project / "cloud.ply",
              "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\n"
              "property float z\nend_header\n5 0 2\n");
  }
};

TEST_F(OtherToolsTest, RealityScanHoweverItIsSaved) {
  const fs::path csv = project / "registration.csv";
  Place("realityscan.csv", csv, "photos");
  WriteCloud();
  WriteText(project / "flight log.csv", "name,x,y,alt,yaw,pitch,roll\n" + std::string(999, '\n'));
  ExpectFirstCamera("RealityScan");
  EXPECT_EQ(Load().points.size(), 1);

  Replace(csv, "yaw,pitch,roll,f_35mm,px_norm,py_norm", "heading,pitch,roll,f,px,py");
  Replace(csv, ",", ";");
  Replace(csv, "0.", "0,");
  Replace(csv, "b; second.png", "\"b, second.png\"");
  Replace(csv, "\n", "\r\n;;;\r\n");
  ExpectFirstCamera("RealityScan");
  Replace(csv, ";27;0;", ";n/a;0;");
  EXPECT_THAT(Refusal(), HasSubstr("registration.csv: line 5: f is \"n/a\""));
  WriteText(csv,
            "#name,x,y,alt,yaw,pitch,roll,f\na.png,8.5,47.3,410,0,0,0,27\nb.png,8.5001,47.3,411,0,"
            "0,0,27");
  EXPECT_THAT(Refusal(), HasSubstr("longitude and latitude"));
}

TEST_F(OtherToolsTest, Metashape) {
  Place("metashape.xml", "cameras.xml", "");
  WriteCloud();
  ExpectFirstCamera("Metashape");
  EXPECT_EQ(Load().points.size(), 1);
  Replace(project / "cameras.xml", "LOCAL_CS", "GEOGCS");
  EXPECT_THAT(Load().warnings, Contains(HasSubstr("cloud.ply has 1 points, and is not used")));
  Replace(project / "cameras.xml", "1.5 0 0 -1", "1.5 0 -1");
  EXPECT_THAT(Refusal(), HasSubstr("cameras.xml: camera \"b, second.png\": its transform"));
}

TEST_F(OtherToolsTest, MetashapeRigsHaveATransformOnlyForTheirMaster) {
  const fs::path xml = project / "cameras.xml";
  Place("metashape.xml", xml, "");
  WritePng(project / "right.png", FlatPhoto(80, 60, 9));
  // It lies one of the chunk's units to the right of its master, and faces that way.
  Replace(xml, "</sensors>", R"(<sensor id="1" master_id="0"><resolution width="80" height="60"/>
      <calibration><f>60</f></calibration>
      <rotation>0 0 1 0 1 0 -1 0 0</rotation><location>1 0 0</location></sensor></sensors>)");
  Replace(xml, "</cameras>", R"(<camera id="4" sensor_id="1" master_id="0" label="right"/>
      <camera id="5" sensor_id="1" master_id="2" label="not aligned either"/></cameras>)");
  const Capture capture = Must(ReadCapture(CaptureFiles(project), project, ""));
  ASSERT_EQ(capture.photos().size(), 3);
  EXPECT_LT(Length(capture.photos()[2].Center() - Vec3d{1, 0, 3}), 1e-9);
  EXPECT_LT(Length(capture.photos()[2].rotation.z - Vec3d{0, -1, 0}), 1e-9);
  Replace(xml, R"(label="right")", R"(label="a")");
  EXPECT_THAT(Refusal(), HasSubstr("the cameras of a rig share the label"));
  Replace(xml, "<camera id", R"(<camera enabled="false" id)");
  EXPECT_THAT(Refusal(), HasSubstr("no camera is both aligned and enabled"));
}

TEST_F(OtherToolsTest, OpenSfmAndOpenDroneMap) {
  for (const char* poses : {"reconstruction.json", "opensfm/reconstruction.json"}) {
    fs::remove_all(project);
    Place("opensfm.json", poses, "images");
    ExpectFirstCamera("OpenSfM");
    EXPECT_EQ(Load().points.at(0).color.z, 30);
    Replace(project / poses, "brown", "dual");
    EXPECT_THAT(Refusal(), HasSubstr("projection_type \"dual\" is not read"));
  }
}

TEST_F(OtherToolsTest, PolycamPrefersItsCorrectedCamerasAndIgnoresTheirBorder) {
  for (const std::string kind : {"", "corrected_"}) {
    const fs::path cameras = project / ("keyframes/" + kind + "cameras");
    for (const char* name : {"a.json", "b, second.json"})
      Place("polycam.json", cameras / name, "keyframes/" + kind + "images");
    Replace(cameras / "b, second.json", "\"t_13\": 2", "\"t_13\": 3");
    WritePng(project / "keyframes/depth/a.png", FlatPhoto(8, 6, 1));
    ExpectFirstCamera("Polycam", {72, 44});
    const View view = Load().train[0];
    EXPECT_EQ(std::ranges::count(view.photo.weight, 255), kind.empty() ? 0 : 50 * 30);
    EXPECT_LT(Length(ShownUp(view) - Vec3d{0, 1, 0}), 1e-9);
  }
}

}  // namespace
}  // namespace splatkiln
