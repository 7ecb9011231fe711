// Poses the photos of a folder, on the CPU.
#pragma once

#include <gmock/gmock.h>

#include <fstream>

#include "absl/strings/str_format.h"
#include "core/cpu/posing/feature_device.h"
#include "core/posing/pose_capture.h"
#include "tests/must.h"
#include "tests/posing/town.h"

namespace splatkiln::posing {

class Captures : public ::testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  void Save(const std::string& name, const Photo& photo) const {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(folder_ / name) << Must(EncodePng(photo));
  }

  absl::StatusOr<PosedCapture> TryPosing(Watch watch = Watch(),
                                         const EarlierPoses* earlier = nullptr) const {
    const CaptureFiles files;
    return PoseCapture(files, Must(FindBarePhotos(files, folder_)),
                       {.open_device = [&] { return device_.get(); }, .earlier = earlier}, watch);
  }

  // Poses what is in the folder, and expects each of the shots near its true pose.
  PosedCapture ExpectPosed(const std::vector<Shot>& shots, PoseErrors limit = {0.3, 0.03}) const {
    PosedCapture posed = Must(TryPosing());
    EXPECT_EQ(posed.summary.posed, shots.size());
    const PoseErrors errors = ErrorsOf(posed.capture.reconstruction, shots);
    EXPECT_LT(errors.degrees, limit.degrees);
    EXPECT_LT(errors.distance, limit.distance);
    return posed;
  }

  PosedCapture ExpectPosed(const Town& town, const std::vector<Shot>& shots,
                           PoseErrors limit = {0.3, 0.03}) const {
    town.WritePhotos(shots, folder_);
    return ExpectPosed(shots, limit);
  }

  static const Lens& LensOf(const PosedCapture& posed, int photo) {
    return posed.capture.LensOf(posed.capture.photos()[photo]);
  }

  const fs::path folder_ = fs::path(::testing::TempDir()) / absl::StrFormat("posing-%d", getpid());
  const std::unique_ptr<FeatureDevice> device_ = cpu::OpenFeatureDevice();
};

}  // namespace splatkiln::posing
