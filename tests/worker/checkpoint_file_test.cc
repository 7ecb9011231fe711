#include "core/train/checkpoint_file.h"

#include <xxhash.h>

#include <cstring>

#include "common/files.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

using testing::HasSubstr;

// Every value differs from every other.
CheckpointFile Example() {
  CheckpointFile file{.knobs = {{"iterations", 900}, {"opacity_lr", 0.025}},
                      .state = {.step = 321}};
  float next = 0;
  const auto vector = [&] { return Vec3f{++next, ++next, ++next}; };
  file.state.values.sh_degree = 1;
  file.state.values.antialiased = true;
  for (Model* model : {&file.state.values, &file.state.first_moments, &file.state.second_moments}) {
    model->Resize(2);
    for (size_t i = 0; i < 2; ++i) {
      model->position[i] = vector();
      model->log_scale[i] = vector();
      model->rotation[i] = {++next, ++next, ++next, ++next};
      model->opacity_logit[i] = ++next;
    }
    for (Vec3f& coefficient : model->sh) coefficient = vector();
  }
  file.state.statistics.resize(2);
  file.state.statistics[1].views = ++next;
  return file;
}

template <typename T>
bool SameBytes(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

void ExpectExample(const CheckpointFile& file) {
  const CheckpointFile example = Example();
  EXPECT_EQ(file.knobs, example.knobs);
  EXPECT_EQ(file.state.step, example.state.step);
  for (const auto member :
       {&Checkpoint::values, &Checkpoint::first_moments, &Checkpoint::second_moments}) {
    const Model& got = file.state.*member;
    const Model& want = example.state.*member;
    EXPECT_EQ(got.sh_degree, want.sh_degree);
    EXPECT_EQ(got.antialiased, want.antialiased);
    EXPECT_TRUE(SameBytes(got.position, want.position) &&
                SameBytes(got.log_scale, want.log_scale) &&
                SameBytes(got.rotation, want.rotation) && SameBytes(got.sh, want.sh));
    EXPECT_EQ(got.opacity_logit, want.opacity_logit);
  }
}

using CheckpointFileTest = FolderTest;

TEST_F(CheckpointFileTest, ComesBackAsWritten) {
  CheckpointFile written = Example();
  written.state.looks.resize(3);
  written.state.looks[1].exposure.level.y = 0.25F;
  written.state.looks[2].passers_by.Add(77);
  written.state.turns_may_lag = true;
  Must(WriteCheckpoint(written, Path("file")));
  const CheckpointFile file = Must(ReadCheckpoint(Path("file")));
  ExpectExample(file);
  EXPECT_TRUE(SameBytes(file.state.statistics, written.state.statistics));
  EXPECT_TRUE(SameBytes(file.state.looks, written.state.looks));
  EXPECT_TRUE(file.state.turns_may_lag);
}

// Every release must open the checkpoints of those before it. Never change a fixture; add one.
TEST_F(CheckpointFileTest, VersionOneOpens) {
  const CheckpointFile file = Must(ReadCheckpoint(FIXTURES "/v1.checkpoint"));
  ExpectExample(file);
  EXPECT_EQ(file.state.statistics.size(), 2);
}

TEST_F(CheckpointFileTest, VersionTwoOpens) {
  const CheckpointFile file = Must(ReadCheckpoint(FIXTURES "/v2.checkpoint"));
  ExpectExample(file);
  EXPECT_EQ(file.seconds, 12.5);
}

TEST_F(CheckpointFileTest, AnyChangedByteOrCutIsDamage) {
  const std::string whole = Must(ReadWholeFile(FIXTURES "/v1.checkpoint"));
  for (size_t i = 1; i < whole.size(); i += 5) {
    std::string changed = whole;
    changed[i] ^= 1;
    for (const std::string& bytes : {changed, whole.substr(0, i)}) {
      RemoveTree(Path("file"));
      Must(WriteAt(Path("file"), 0, bytes));
      EXPECT_EQ(ReadCheckpoint(Path("file")).status().code(), absl::StatusCode::kDataLoss) << i;
    }
  }
}

TEST_F(CheckpointFileTest, ANewerOneIsRefused) {
  std::string bytes = Must(ReadWholeFile(FIXTURES "/v1.checkpoint"));
  bytes[16] = kCheckpointVersion + 1;
  const uint64_t checksum = XXH3_64bits(bytes.data(), bytes.size() - 8);
  std::memcpy(&bytes[bytes.size() - 8], &checksum, 8);
  Put("file", bytes);
  EXPECT_THAT(std::string(ReadCheckpoint(Path("file")).status().message()),
              HasSubstr("Upgrade this worker"));
}

}  // namespace
}  // namespace splatkiln
