#include "tests/model/support.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "common/atomic_file.h"
#include "common/child_process.h"
#include "common/files.h"
#include "core/math/activation.h"
#include "core/model/edits.h"

namespace splatkiln {

std::string OutputOf(const std::vector<std::string>& command) {
  Pipe pipe = Must(Pipe::Open());
  const auto child = Must(ChildProcess::Start(
      {.command = command, .output = pipe.write_end.get(), .error = STDERR_FILENO}));
  pipe.write_end = Descriptor();
  std::string output = ReadToEnd(pipe.read_end.get());
  if (child->Wait() != 0) throw std::runtime_error(testing::PrintToString(command) + " failed");
  return output;
}

FolderTest::FolderTest() : folder_(Must(MakeUniqueFolder(testing::TempDir() + "splatkiln-"))) {}
FolderTest::~FolderTest() { RemoveTree(folder_); }

std::filesystem::path FolderTest::Put(const std::string& name, const std::string& content) const {
  Must(WriteFileAtomically(Path(name), {content}));
  return Path(name);
}

std::string FolderTest::Get(const std::string& name) const {
  return Must(ReadWholeFile(Path(name)));
}

std::ostream& operator<<(std::ostream& out, const Precision& precision) {
  return out << precision.ending;
}

std::vector<Precision> Precisions() {
  // Half a step, with room for rounding. The palette of a .sog also costs it the model's SH noise.
  return {{".ply", 1e-6, 1e-5, 1e-5, 1e-6, 1e-6, 1e-5},
          {".glb", 1e-6, 1e-5, 1e-5, 1e-6, 1e-6, 1e-5},
          {".compressed.ply", 2e-3, 2e-3, 5e-3, 2e-3, 6e-3, 0.016},
          {".spz", 1.3e-4, 0.032, 5e-3, 2e-3, 0.014, 0.032},
          {".sog", 1e-4, 0.04, 0.02, 2e-3, 0.01, 0.03},
          {".splat", 1e-6, 1e-5, 0.03, 2e-3, 7e-3, 0}};
}

Precision PrecisionOf(const std::string& ending) {
  const std::vector<Precision> all = Precisions();
  return *std::ranges::find(all, ending, &Precision::ending);
}

void ExpectSameGaussians(const Model& actual, Model expected, const Precision& precision) {
  if (precision.sh == 0) LowerShDegree(expected, 0);
  ASSERT_EQ(actual.size(), expected.size());
  ASSERT_EQ(actual.sh_degree, expected.sh_degree);
  const auto error = [](Vec3f a, Vec3f b) { return Max(MaxComponent(a - b), MaxComponent(b - a)); };
  std::set<size_t> paired;
  for (size_t i = 0; i < actual.size(); ++i) {
    const auto distance = [&](Vec3f position) { return error(position, actual.position[i]); };
    const size_t j =
        std::ranges::min_element(expected.position, {}, distance) - expected.position.begin();
    paired.insert(j);
    ASSERT_LE(distance(expected.position[j]), precision.position);
    ASSERT_LE(error(actual.log_scale[i], expected.log_scale[j]), precision.log_scale);
    ASSERT_NEAR(Sigmoid(actual.opacity_logit[i]), Sigmoid(expected.opacity_logit[j]),
                precision.opacity);
    // An ellipsoid is the same with an axis reversed.
    const Mat3f axes = RotationMatrix(actual.rotation[i]).Transposed();
    const Mat3f expected_axes = RotationMatrix(expected.rotation[j]).Transposed();
    for (int axis = 0; axis < 3; ++axis) {
      ASSERT_LE(Length(Cross(axes[axis], expected_axes[axis])), precision.axis);
    }
    for (size_t k = 0; k < actual.sh_count(); ++k) {
      ASSERT_LE(error(actual.sh[i * actual.sh_count() + k], expected.sh[j * actual.sh_count() + k]),
                k == 0 ? precision.dc : precision.sh)
          << "coefficient " << k;
    }
  }
  EXPECT_EQ(paired.size(), expected.size());
}

}  // namespace splatkiln
