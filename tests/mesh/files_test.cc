// Holds a mesh's files against Khronos's validator, and against Assimp's readers.
#include <sstream>

#include "absl/strings/str_cat.h"
#include "core/cpu/mesh/fuser.h"
#include "core/image/photo_codec.h"
#include "core/mesh/mesh_files.h"
#include "tests/mesh/audit.h"
#include "tests/mesh/truth.h"
#include "tests/model/support.h"

namespace splatkiln::meshing {
namespace {

class MeshFiles : public FolderTest {
 protected:
  MeshFiles() {
    Must(WriteTexturedMesh(mesh_, Path("")));
    Must(WriteStl(mesh_.shape, Path("mesh.stl")));
    Must(WriteColoredPly(mesh_, Path("mesh.ply")));
  }

  // The numbers on each line that starts with `word`, of the file as Assimp rewrites it as an OBJ.
  std::vector<std::vector<float>> Rows(const std::string& name, const std::string& word) {
    OutputOf({"assimp", "export", Path(name), Path("theirs.obj")});
    std::vector<std::vector<float>> rows;
    std::istringstream text(Get("theirs.obj"));
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with(word + " ")) continue;
      std::ranges::replace(line, '/', ' ');
      std::istringstream numbers(line.substr(word.size()));
      rows.emplace_back(std::istream_iterator<float>(numbers), std::istream_iterator<float>());
    }
    return rows;
  }

  // How far a colour from 0 to 255 is from that of the objects' surface next to `point`.
  static double ColorError(Vec3d point, Vec3d color) {
    const Vec3d eye = point + Vec3d{0, 0, 1};
    return Length(TraceRay(eye, {0, 0, -1}, Surroundings::kGroundAndDome)->color * 255 - color);
  }
  // The top of the largest ball.
  static bool IsOnTop(Vec3d point) { return point.z > 0.45; }

  const TexturedMesh mesh_ = Must(
      TracedWorld({.width = 128, .height = 96, .photos = 8, .surroundings = Surroundings::kNone})
          .MakeMesh(*cpu::MakeFuser(), {.solid = true}));
};

TEST_F(MeshFiles, KhronosValidatorFindsNoFault) {
  EXPECT_EQ(OutputOf({"node", SPLATKILN_READERS "/validate.js", Path("mesh.glb")}),
            absl::StrCat(mesh_.shape.faces.size(), "\n"));
}

TEST_F(MeshFiles, AssimpReadsTheSameSolidFromEach) {
  const double volume = AuditOf(mesh_.shape).volume;
  for (const char* name : {"mesh.glb", "mesh.obj", "mesh.stl", "mesh.ply"}) {
    OutputOf({"assimp", "export", Path(name), Path("theirs.stl"), "-fstlb"});
    const Mesh theirs = ParseStl(Get("theirs.stl"));
    const Audit audit = AuditOf(theirs);
    EXPECT_EQ(theirs.faces.size(), mesh_.shape.faces.size()) << name;
    EXPECT_EQ(audit.faults() + audit.open_edges, 0) << name;
    EXPECT_NEAR(audit.volume, volume, 1e-4) << name;
  }
}

TEST_F(MeshFiles, TexturesLieWhereAssimpLooksForThem) {
  EXPECT_THAT(Get("mesh.glb"), testing::HasSubstr(Get("mesh.jpg")));
  EXPECT_THAT(OutputOf({"assimp", "info", Path("mesh.obj")}), testing::HasSubstr("'mesh.jpg'"));
  const Photo texture = Must(DecodePhoto(Get("mesh.jpg")));
  // The .glb has the half turn that stands a model upright in glTF's axes.
  for (const auto& [name, turn] : {std::pair("mesh.obj", 1.0), std::pair("mesh.glb", -1.0)}) {
    const auto positions = Rows(name, "v"), places = Rows(name, "vt");
    double error = 0, count = 0;
    for (const std::vector<float>& face : Rows(name, "f")) {
      const auto &p = positions.at(size_t(face[0]) - 1), &place = places.at(size_t(face[1]) - 1);
      const Vec3d point = {turn * p[0], turn * p[1], p[2]};
      if (!IsOnTop(point)) continue;
      const Vec2<float> at = {place[0] * float(texture.width),
                              (1 - place[1]) * float(texture.height)};
      error += ColorError(point, ColorAt(texture, at).As<double>());
      ++count;
    }
    EXPECT_LT(error / count, 10) << name;
  }
}

TEST_F(MeshFiles, ThePlyHasTheColors) {
  double error = 0, count = 0;
  for (const std::vector<float>& row : Rows("mesh.ply", "v")) {
    const Vec3d point = {row[0], row[1], row[2]};
    if (!IsOnTop(point)) continue;
    error += ColorError(point, Vec3d{row.at(3), row.at(4), row.at(5)} * 255);
    ++count;
  }
  EXPECT_LT(error / count, 10);
}

}  // namespace
}  // namespace splatkiln::meshing
