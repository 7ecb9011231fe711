#include "core/posing/geometry/readout.h"

namespace splatkiln::posing {
namespace {

// A sensor's rows are its long side, however the photo was turned since.
int ReadoutAxis(const Optics& optics) { return optics.width >= optics.height ? 1 : 0; }

double RowCount(const Optics& optics) { return Min(optics.width, optics.height); }

// From -0.5 to 0.5.
double MomentOf(const Optics& optics, const Spot& spot) {
  return (ReadoutAxis(optics) == 1 ? spot.y : spot.x) / RowCount(optics) - 0.5;
}

Vec3d ByPoseTurn(const ErrorRow& row) { return {row.by_pose[0], row.by_pose[1], row.by_pose[2]}; }

// The slope by Cayley's vector `turn`, from that by a small turn which follows it.
Vec3d ByCayleyVector(const ErrorRow& row, Vec3d turn) {
  const Vec3d slope = ByPoseTurn(row);
  return (slope + Cross(slope, turn) * 0.5) * (1 / (1 + Dot(turn, turn) / 4));
}

// row += share * other, for the slopes.
void AddSlopes(ErrorRow& row, const ErrorRow& other, double share) {
  for (size_t i = 0; i < row.by_pose.size(); ++i) row.by_pose[i] += share * other.by_pose[i];
  for (size_t i = 0; i < row.by_terms.size(); ++i) row.by_terms[i] += share * other.by_terms[i];
  row.by_point += other.by_point * share;
}

}  // namespace

Spot Straightened(const Optics& optics, Vec3d turn, const Spot& spot) {
  const Mat3d back = Turned(Mat3d::Identity(), turn * -MomentOf(optics, spot));
  const Vec2d pixel = optics.Project(back * optics.Unproject(spot.pixel())).value_or(spot.pixel());
  return {float(pixel.x), float(pixel.y), spot.noise};
}

std::optional<ReadoutRows> LineariseReadout(const Optics& optics, const Pose& pose, Vec3d turn,
                                            Vec3d point, const Spot& spot) {
  constexpr double kLeastCatchUp = 0.5;
  const int across = ReadoutAxis(optics);
  const double readout_speed = RowCount(optics) / spot.noise, own = MomentOf(optics, spot);
  // One step of Newton's method, from the feature's moment to the point's.
  const auto at_own =
      LineariseError(optics, {Turned(pose.rotation, turn * own), pose.center}, point, spot);
  if (!at_own) return std::nullopt;
  const auto speed_of = [&](const ErrorRow& row, double moment) {
    return Dot(ByCayleyVector(row, turn * moment), turn);
  };
  const auto catch_up = [&](const ErrorRow& row, double moment) {
    return Max(readout_speed - speed_of(row, moment), kLeastCatchUp * readout_speed);
  };
  const double moment =
      Clamp(own + (*at_own)[across].error / catch_up((*at_own)[across], own), -1.0, 1.0);
  const Mat3d turned = Turned(Mat3d::Identity(), turn * moment);
  const auto rows = LineariseError(optics, {turned * pose.rotation, pose.center}, point, spot);
  if (!rows) return std::nullopt;

  // Whatever moves the point across the rows also changes when it is read.
  ReadoutRows result = {*rows};
  for (int axis = 0; axis < 2; ++axis) {
    ErrorRow& row = result.rows[axis];
    AddSlopes(row, (*rows)[across],
              speed_of((*rows)[axis], moment) / catch_up((*rows)[across], moment));
    result.by_turn[axis] = ByCayleyVector(row, turn * moment) * moment;
    const Vec3d by_pose_turn = turned.TransposeTimes(ByPoseTurn(row));
    for (int i = 0; i < 3; ++i) row.by_pose[i] = by_pose_turn[i];
  }
  return result;
}

}  // namespace splatkiln::posing
