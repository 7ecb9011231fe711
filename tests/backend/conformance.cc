#include "tests/backend/conformance.h"

#include <cstdlib>
#include <iostream>

#include "absl/strings/str_format.h"
#include "core/cpu/backend.h"
#include "cuda/backend.h"

namespace splatkiln {
namespace {

// In floats, a splat at the very edge of kMinAlpha may fall on the other side of it.
constexpr Tolerances kCpuTolerances = {
    .worst_pixel = 0.005, .rms_pixel = 1e-4, .loss = 2e-5, .gradient = 1e-3, .repeat = 0};
// CUDA blends and takes the loss in half precision, stops a pixel only every 16 splats, and sums in
// any order.
constexpr Tolerances kCudaTolerances = {
    .worst_pixel = 0.012, .rms_pixel = 1e-3, .loss = 3e-3, .gradient = 0.03, .repeat = 0.02};

struct Kind {
  std::string_view name;
  int begin, end;  // Indices into reference::Parameters.
};
constexpr Kind kKinds[] = {{"position", 0, 3}, {"opacity", 3, 4},
                           {"rotation", 4, 8}, {"scale", 8, 11},
                           {"dc", 11, 14},     {"higher SH", 14, reference::kParameters}};

std::vector<double> Flatten(const Gaussians& gaussians, Kind kind) {
  std::vector<double> values;
  for (reference::Parameters gaussian : gaussians) {
    for (int p = kind.begin; p < kind.end; ++p) values.push_back(gaussian[p]);
  }
  return values;
}

template <typename To, typename From>
Gaussian<To> Convert(const Gaussian<From>& g) {
  return {g.position.template As<To>(),
          To(g.opacity_logit),
          {To(g.rotation.w), To(g.rotation.x), To(g.rotation.y), To(g.rotation.z)},
          g.log_scale.template As<To>(),
          g.dc.template As<To>()};
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::Values("cpu", "cuda"),
                         [](const auto& test) { return test.param; });

void Conformance::SetUp() {
  // Never destroyed: at exit, the CUDA runtime may have gone first.
  static const auto& cpu = *new auto(OpenCpuBackend());
  if (GetParam() == "cpu") {
    backend_ = cpu.get();
    tolerances_ = kCpuTolerances;
    return;
  }
  static const auto& cuda = *new auto(OpenCudaBackend());
  if (!cuda.ok() && std::getenv("SPLATKILN_REQUIRE_CUDA") == nullptr) GTEST_SKIP() << cuda.status();
  ASSERT_TRUE(cuda.ok()) << cuda.status();
  backend_ = cuda->get();
  tolerances_ = kCudaTolerances;
}

std::unique_ptr<Session> Conformance::OpenCramped(const Checkpoint& state,
                                                  const SessionOptions& options) {
  if (GetParam() == "cpu") return Open(state, options);
  static CudaProfile profile = {.initial_pairs = 16};
  static Backend& cramped = *ValueOf(OpenCudaBackend(0, &profile)).release();
  return ValueOf(cramped.Open(state, options));
}

void Conformance::ExpectAtMost(std::string_view what, double error, double tolerance) {
  const std::string line = absl::StrFormat("%s: %.2g of %.2g", what, error, tolerance);
  if (error > 0) std::cout << "  " << line << '\n';
  if (!(error <= tolerance)) ADD_FAILURE() << line;
}

void Conformance::ExpectClose(std::string_view what, const Gaussians& actual,
                              const Gaussians& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size()) << what;
  std::string label = std::string(what) + " (";
  double worst = 0;
  for (const Kind kind : kKinds) {
    const double error = RelativeError(Flatten(actual, kind), Flatten(expected, kind));
    absl::StrAppendFormat(&label, "%s%s %.2g", kind.begin > 0 ? ", " : "", kind.name, error);
    if (error > worst || std::isnan(error)) worst = error;
  }
  ExpectAtMost(label + ")", worst, tolerance);
}

std::unique_ptr<Session> Conformance::Open(const Checkpoint& state, const SessionOptions& options) {
  return ValueOf(backend_->Open(state, options));
}

double RelativeError(const std::vector<double>& actual, const std::vector<double>& expected) {
  double error = 0, norm = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += Square(actual.at(i) - expected[i]);
    norm += Square(expected[i]);
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

Gaussians SomeGaussians(const Viewpoint<double>& view, int count, double pixels, int seed) {
  Gaussians gaussians(count);
  for (int i = 0; i < count; ++i) {
    gaussians[i] = reference::SomeGaussian(view, pixels, Random(seed).Fork(i));
  }
  return gaussians;
}

Photo SomePhoto(int width, int height, bool masked) {
  const auto byte = [](double share) { return uint8_t(255 * Clamp(share, 0.0, 1.0)); };
  Photo photo = {width, height};
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const Vec3f noise = Random(y).Fork(x).Uniform3();
      for (int c = 0; c < 3; ++c) {
        photo.rgb.push_back(
            byte(0.45 + 0.4 * std::sin(0.11 * x + 0.07 * c * y + 2 * c) + 0.1 * noise[c]));
      }
      if (!masked) continue;
      photo.alpha.push_back(byte(0.7 + std::sin(0.2 * y)));
      photo.weight.push_back(byte(0.7 + std::sin(0.25 * x)));
    }
  }
  return photo;
}

std::vector<PhotoSample> Samples(const Photo& photo, const reference::Shot& shot) {
  const PhotoBytes bytes = BytesOf(photo);
  const int width = shot.view.camera.width, height = shot.view.camera.height;
  std::vector<PhotoSample> samples(size_t(width) * height);
  for (int i = 0; i < width * height; ++i) {
    samples[i] =
        SamplePhoto(bytes, width, height, i % width, i / width, shot.background.As<float>());
  }
  return samples;
}

Gaussian<float> ToFloat(const Gaussian<double>& gaussian) { return Convert<float>(gaussian); }
Gaussian<double> ToDouble(const Gaussian<float>& gaussian) { return Convert<double>(gaussian); }

Viewpoint<float> ToFloat(const Viewpoint<double>& view) {
  return {view.camera.As<float>(), view.center.As<float>(), float(view.near), float(view.dilation),
          view.antialiased};
}

Model ToModel(const Gaussians& gaussians, int sh_degree) {
  Model model = {.sh_degree = sh_degree};
  for (const reference::Parameters& gaussian : gaussians) {
    const Gaussian<float> base = ToFloat(gaussian.base);
    model.position.push_back(base.position);
    model.opacity_logit.push_back(base.opacity_logit);
    model.rotation.push_back(base.rotation);
    model.log_scale.push_back(base.log_scale);
    model.sh.push_back(base.dc);
    for (int k = 1; k < ShCount(sh_degree); ++k) {
      model.sh.push_back(gaussian.higher_sh[k - 1].As<float>());
    }
  }
  return model;
}

Gaussians FromModel(const Model& model) {
  Gaussians gaussians(model.size());
  for (size_t i = 0; i < model.size(); ++i) {
    const Vec3f* sh = &model.sh[i * model.sh_count()];
    gaussians[i].base = ToDouble(
        {model.position[i], model.opacity_logit[i], model.rotation[i], model.log_scale[i], sh[0]});
    for (size_t k = 1; k < model.sh_count(); ++k)
      gaussians[i].higher_sh[k - 1] = sh[k].As<double>();
  }
  return gaussians;
}

Gaussians Difference(Gaussians a, const Gaussians& b) {
  for (size_t i = 0; i < a.size(); ++i) {
    for (int p = 0; p < reference::kParameters; ++p) a[i][p] -= b.at(i)[p];
  }
  return a;
}

Problem Problem::Of(int width, int height, int count, double pixels) {
  Problem problem = {.shot = {reference::SomeViewpoint(width, height), {0.25, 0.5, 0.75}, 3}};
  const Viewpoint<double>& view = problem.shot.view;
  problem.gaussians = SomeGaussians(view, count, pixels);
  for (int i = 5; i < count; i += 10) {
    const Vec3d behind_or_beside = reference::PointBehind(view, {50.0 * width + i, 0}, i % 20 - 10);
    problem.gaussians[i].base.position = behind_or_beside.As<float>().As<double>();
  }
  problem.views = {{.photo = SomePhoto(8, 8, false)}, {.photo = SomePhoto(width, height, false)}};
  for (View& one : problem.views)
    one.camera = view.camera.Resized(one.photo.width, one.photo.height);
  return problem;
}

void Problem::ShiftPixels() {
  Photo& photo = views.back().photo;
  for (int i = 0; i < photo.width * photo.height; ++i)
    photo.shift.push_back(uint8_t(Random(9).Fork(i).Bits()));
  const int width = shot.view.camera.width, height = shot.view.camera.height;
  for (int i = 0; i < width * height; ++i)
    shot.shifts.push_back(SampleShift(BytesOf(photo), width, height, i % width, i / width));
}

Step Problem::MakeStep() const {
  return {.view = int(views.size()) - 1,
          .viewpoint = ToFloat(shot.view),
          .background = shot.background.As<float>(),
          .sh_degree = shot.sh_degree,
          .ssim_weight = ssim_weight,
          .escapes_clamps = shot.escapes_clamps,
          .adam = {.rates = {0.002, 0.05, 0.01, 0.02, 0.03, 0.04}, .beta1 = 0.5, .beta2 = 0.875},
          .gather_statistics = true,
          .score = {.growth = Growth::kByGradient, .pixel_area = 1},
          .look = look ? &*look : nullptr};
}

Checkpoint Problem::WarmState(Optimizer optimizer) const {
  Gaussians first(gaussians.size()), second(gaussians.size());
  std::vector<Statistics> statistics;
  for (size_t i = 0; i < gaussians.size(); ++i) {
    const Random random = Random(5).Fork(i);
    for (int p = 0; p < reference::kParameters; ++p) {
      const double size = p < 3 ? 1e-2 : 3e-4;
      first[i][p] = 0.3 * size * random.Fork(p).Normal();
      second[i][p] = Square(size) * (0.5 + random.Fork(p).Uniform());
    }
    const Vec3f share = random.Fork(reference::kParameters).Uniform3();
    statistics.push_back({share.x * 0.01F, float(1 + i % 3), share.y * 4, share.z * 8});
  }
  const int degree = optimizer == Optimizer::kCompact ? 0 : kMaxShDegree;
  return {0, ToModel(gaussians), ToModel(first, degree), ToModel(second, degree), statistics};
}

reference::Loss Problem::ExpectedLoss() const {
  const int width = shot.view.camera.width, height = shot.view.camera.height;
  std::vector<LookSample> seen;
  for (int i = 0; look && i < width * height; ++i) {
    seen.push_back(
        SampleLook(*look, BytesOf(views.back().photo), width, height, i % width, i / width));
  }
  return reference::MeasureLoss(reference::Render(gaussians, shot).color,
                                Samples(views.back().photo, shot), width, ssim_weight,
                                shot.escapes_clamps, seen);
}

reference::Gradients Problem::ExpectedGradients() const {
  return reference::Backward(gaussians, shot, ExpectedLoss());
}

std::string NameOf(Optimizer optimizer) {
  return std::array{"dense", "sparse", "compact"}[size_t(optimizer)];
}

}  // namespace splatkiln
