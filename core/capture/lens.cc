#include "core/capture/lens.h"

#include <algorithm>
#include <numbers>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "core/math/pose_change.h"

namespace splatkiln {
namespace {

using enum LensKind;
using std::numbers::pi;
using Point = Vec2<double>;

constexpr auto kColmapModels = std::to_array<LensModel>({
    {"SIMPLE_PINHOLE", kPerspective, "f cx cy"},
    {"PINHOLE", kPerspective, "fx fy cx cy"},
    {"SIMPLE_RADIAL", kPerspective, "f cx cy k1"},
    {"RADIAL", kPerspective, "f cx cy k1 k2"},
    {"OPENCV", kPerspective, "fx fy cx cy k1 k2 p1 p2"},
    {"OPENCV_FISHEYE", kFisheye, "fx fy cx cy k1 k2 k3 k4"},
    {"FULL_OPENCV", kPerspective, "fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3"},
    {"FOV", kFov, "fx fy cx cy a1"},
    {"SIMPLE_RADIAL_FISHEYE", kFisheye, "f cx cy k1"},
    {"RADIAL_FISHEYE", kFisheye, "f cx cy k1 k2"},
    {"THIN_PRISM_FISHEYE", kFisheye, "fx fy cx cy k1 k2 p1 p2 k3 k4 s1 s3"},
    {"RAD_TAN_THIN_PRISM_FISHEYE", kFisheye624, "fx fy cx cy k1 k2 k3 k4 k5 k6 p2 p1 s1 s2 s3 s4"},
    {"SIMPLE_DIVISION", kDivision, "f cx cy a1"},
    {"DIVISION", kDivision, "fx fy cx cy a1"},
    {"SIMPLE_FISHEYE", kFisheye, "f cx cy"},
    {"FISHEYE", kFisheye, "fx fy cx cy"},
    {"EUCM", kUnified, "fx fy cx cy a1 a2"},
    {"EQUIRECTANGULAR", kEquirectangular, "w h"},
});

// Of a panorama's "w" and "h", the focal length that goes with the centre.
void FitPanorama(Lens& lens) { lens.fx = lens.cx / pi, lens.fy = 2 * lens.cy / pi; }

// The field that holds a parameter, or half of it for "w" and "h".
template <typename AnyLens>
auto& FieldOf(AnyLens& lens, absl::string_view name) {
  if (name[0] == 'f') return name == "fy" ? lens.fy : lens.fx;
  if (name == "cx" || name == "w") return lens.cx;
  if (name == "cy" || name == "h") return lens.cy;
  const int index = name.back() - '1';
  if (name[0] == 'k') return lens.radial[index];
  if (name[0] == 'd') return lens.radial_divisor[index];
  if (name[0] == 'p') return lens.tangential[index];
  return name[0] == 's' ? lens.prism[index] : lens.shape[index];
}

double FieldsPerParameter(absl::string_view name) { return name == "w" || name == "h" ? 2 : 1; }

void SetParameter(Lens& lens, absl::string_view name, double value) {
  FieldOf(lens, name) = value / FieldsPerParameter(name);
  if (name == "f") lens.fy = value;
  if (name == "h") FitPanorama(lens);
}

// 1 + c[0] x + c[1] x^2 + ...
template <size_t N>
double Series(const std::array<double, N>& coefficients, double x) {
  double sum = 0;
  for (size_t i = N; i-- > 0;) sum = (sum + coefficients[i]) * x;
  return 1 + sum;
}

// What takes a direction's x and y to the plane. Not positive and finite outside the field.
double PlaneScale(const Lens& lens, Vec3d direction) {
  const double off_axis = std::max(std::sqrt(Square(direction.x) + Square(direction.y)), 1e-12);
  const double z = direction.z;
  const auto [a1, a2] = lens.shape;
  switch (lens.kind) {
    case kFisheye:
    case kFisheye624:
      return std::atan2(off_axis, z) / off_axis;
    case kFov:
      return a1 == 0 ? 1 / z : std::atan2(2 * off_axis * std::tan(a1 / 2), z) / (off_axis * a1);
    case kDivision:
      return 2 / (z + std::sqrt(z * z - 4 * a1 * Square(off_axis)));
    case kUnified:
      return 1 / (a1 * std::sqrt(a2 * Square(off_axis) + z * z) + (1 - a1) * z);
    default:
      return 1 / z;
  }
}

// The tangential and thin-prism terms.
Point Decentering(const Lens& lens, Point p) {
  const double r2 = p.x * p.x + p.y * p.y;
  const auto [p1, p2] = lens.tangential;
  const auto [s1, s2, s3, s4] = lens.prism;
  return {2 * p1 * p.x * p.y + p2 * (r2 + 2 * p.x * p.x) + (s1 + s2 * r2) * r2,
          2 * p2 * p.x * p.y + p1 * (r2 + 2 * p.y * p.y) + (s3 + s4 * r2) * r2};
}

// The direction that is `a` radians from the axis, where a = |(x, y)|.
Vec3d Swing(double x, double y) {
  const double angle = std::max(std::hypot(x, y), 1e-12);
  return {x * std::sin(angle) / angle, y * std::sin(angle) / angle, std::cos(angle)};
}

std::optional<Point> ProjectAtOnce(const Lens& lens, Vec3d direction) {
  if (lens.kind == kEquirectangular) {
    return Point{lens.fx * std::atan2(direction.x, direction.z) + lens.cx,
                 lens.fy * std::atan2(direction.y, std::hypot(direction.x, direction.z)) + lens.cy};
  }
  const double scale = PlaneScale(lens, direction);
  if (!(scale > 0 && std::isfinite(scale))) return std::nullopt;
  const Point plane = {direction.x * scale, direction.y * scale};
  const double r2 = plane.x * plane.x + plane.y * plane.y;
  const double stretch = Series(lens.radial, r2) / Series(lens.radial_divisor, r2);
  const Point stretched = {plane.x * stretch, plane.y * stretch};
  const Point shift = Decentering(lens, lens.kind == kFisheye624 ? stretched : plane);
  return Point{lens.fx * (stretched.x + shift.x) + lens.cx,
               lens.fy * (stretched.y + shift.y) + lens.cy};
}

}  // namespace

size_t LensModel::parameter_count() const { return 1 + std::ranges::count(parameters, ' '); }

absl::Span<const LensModel> ColmapLensModels() { return kColmapModels; }

const LensModel* FindColmapLensModel(std::string_view name) {
  const auto* found = std::ranges::find(kColmapModels, name, &LensModel::name);
  return found == kColmapModels.end() ? nullptr : found;
}

absl::StatusOr<Lens> Lens::Make(const LensModel& model, double width, double height,
                                absl::Span<const double> parameters) {
  // A calibration may be of a larger original than any photo that is read.
  constexpr double kMaxPixels = 1e6;
  if (parameters.size() != model.parameter_count()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s takes %d parameters (%s), not %d", std::string(model.name),
                        model.parameter_count(), std::string(model.parameters), parameters.size()));
  }
  if (!(width >= 1 && height >= 1 && width <= kMaxPixels && height <= kMaxPixels)) {
    return absl::InvalidArgumentError(absl::StrFormat("no photo is %gx%g pixels", width, height));
  }
  Lens lens{model.name, model.kind, static_cast<int>(std::lround(width)),
            static_cast<int>(std::lround(height))};
  const double* value = parameters.data();
  for (const absl::string_view name : absl::StrSplit(std::string(model.parameters), ' ')) {
    if (!(std::abs(*value) < 1e12)) {
      return absl::InvalidArgumentError(absl::StrFormat("the lens's %s is %g", name, *value));
    }
    SetParameter(lens, name, *value++);
  }
  if (std::min(lens.fx, lens.fy) < 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the focal length is %g; it must be given in pixels", std::min(lens.fx, lens.fy)));
  }
  return lens;
}

std::optional<std::vector<double>> Lens::ParametersAs(const LensModel& as) const {
  std::vector<double> parameters;
  for (const absl::string_view name : absl::StrSplit(std::string(as.parameters), ' ')) {
    parameters.push_back(FieldOf(*this, name) * FieldsPerParameter(name));
  }
  absl::StatusOr<Lens> remade = Make(as, width, height, parameters);
  // Resizing rounds the two focal lengths apart.
  if (!remade.ok() || std::hypot(remade->fx - fx, remade->fy - fy) > 1e-9 * fx) return std::nullopt;
  remade->model = model, remade->fx = fx, remade->fy = fy, remade->readout_turn = readout_turn;
  return *remade == *this ? std::optional(parameters) : std::nullopt;
}

bool Lens::IsPinhole() const {
  return *this == Lens{model, kPerspective, width, height, fx, fy, cx, cy};
}

Lens Lens::Resized(int new_width, int new_height) const {
  Lens lens = *this;
  const double x_ratio = static_cast<double>(new_width) / width;
  const double y_ratio = static_cast<double>(new_height) / height;
  lens.width = new_width, lens.fx *= x_ratio, lens.cx *= x_ratio;
  lens.height = new_height, lens.fy *= y_ratio, lens.cy *= y_ratio;
  return lens;
}

std::optional<Point> Lens::Project(Vec3d direction) const {
  constexpr int kSteps = 2;  // The row says when it is read, and that where it lands.
  std::optional<Point> pixel = ProjectAtOnce(*this, direction);
  for (int step = 0; step < kSteps && pixel && IsRolling(); ++step) {
    const double share =
        std::clamp(width >= height ? pixel->y / height : pixel->x / width, -0.5, 1.5);
    const Vec3d turn = {readout_turn[0], readout_turn[1], readout_turn[2]};
    pixel =
        ProjectAtOnce(*this, PoseChange<double>{turn * (share - 0.5), {}}.Rotation() * direction);
  }
  return pixel;
}

double Lens::FieldLimit() const {
  constexpr int kSteps = 1800;
  Lens centered = *this;
  centered.tangential = {};
  centered.prism = {};
  centered.readout_turn = {};
  double last_x = cx;
  for (int step = 1; step < kSteps; ++step) {
    const double angle = step * pi / kSteps;
    const std::optional<Point> pixel = centered.Project({std::sin(angle), 0, std::cos(angle)});
    if (!pixel || !(pixel->x > last_x)) return angle - pi / kSteps;
    last_x = pixel->x;
  }
  return pi;
}

// By Newton's method.
std::optional<Vec3d> Lens::Unproject(Point pixel, double field_limit) const {
  const auto [x, y] = pixel;
  double u = (x - cx) / fx;
  double v = (y - cy) / fy;
  if (kind == kEquirectangular) {
    return Vec3d{std::sin(u) * std::cos(v), std::sin(v), std::cos(u) * std::cos(v)};
  }
  if (IsPinhole()) return Normalized(Vec3d{u, v, 1});
  const double radius = std::max(std::hypot(u, v), 1e-12);
  u *= std::atan(radius) / radius;
  v *= std::atan(radius) / radius;
  constexpr double kStep = 1e-6;
  for (int i = 0; i < 30 && std::hypot(u, v) < field_limit; ++i) {
    const auto at = Project(Swing(u, v));
    const auto right = Project(Swing(u + kStep, v));
    const auto down = Project(Swing(u, v + kStep));
    if (!at || !right || !down) break;
    const Point miss = {x - at->x, y - at->y};
    if (std::hypot(miss.x, miss.y) < 1e-6) return Swing(u, v);
    const Point du = {right->x - at->x, right->y - at->y};
    const Point dv = {down->x - at->x, down->y - at->y};
    const double scale = kStep / (du.x * dv.y - du.y * dv.x);
    u += scale * (miss.x * dv.y - miss.y * dv.x);
    v += scale * (du.x * miss.y - du.y * miss.x);
  }
  return std::nullopt;
}

}  // namespace splatkiln
