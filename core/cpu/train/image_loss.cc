// Owns:  a thread owns a stretch of one row. It blurs down the columns into its stack, then along.
// Bound: vector arithmetic. The loops are plain so that the compiler vectorises them.
#include "core/cpu/train/image_loss.h"

#include <numeric>

#include "common/parallel.h"
#include "common/wide_kernel.h"
#include "core/math/photo_sample.h"

namespace splatkiln::cpu {
namespace {

constexpr int kTaps = 2 * kSsimRadius + 1;
const std::array<float, kTaps> kWindow = [] {
  std::array<float, kTaps> window{};
  for (int i = 0; i < kTaps; ++i) window[i] = float(SsimWindow<double>(i - kSsimRadius));
  return window;
}();

struct Stretch {
  static constexpr int kLongest = 512;
  int x, y, length;

  const float* In(const Plane& plane) const { return plane[y] + x; }
  float* In(Plane& plane) const { return plane[y] + x; }
};

using Line = std::array<float, Stretch::kLongest>;

// Adds up what `work` returns for each stretch, in an order that the threads do not change.
double SumStretches(const Plane& image, absl::FunctionRef<double(Stretch)> work) {
  std::vector<double> rows(image.height());
  ParallelFor(
      rows.size(),
      [&](size_t y) {
        for (int x = 0; x < image.width(); x += Stretch::kLongest) {
          rows[y] += work({x, int(y), Min(Stretch::kLongest, image.width() - x)});
        }
      },
      4);
  return std::reduce(rows.begin(), rows.end());
}

float Sum(const Line& line, int length) { return std::reduce(&line[0], &line[0] + length); }

// The window means of the plane's values, or of their squares.
template <bool Squared = false>
void Blur(const Plane& plane, Stretch stretch, Line& means) {
  const std::array<float, kTaps> window = kWindow;
  const ptrdiff_t stride = plane.stride();
  const float* corner = stretch.In(plane) - kSsimRadius * (stride + 1);
  float columns[Stretch::kLongest + kTaps];
  for (int x = 0; x < stretch.length + kTaps - 1; ++x) {
    float mean = 0;
    for (int tap = 0; tap < kTaps; ++tap) {
      const float value = corner[tap * stride + x];
      mean += window[tap] * (Squared ? value * value : value);
    }
    columns[x] = mean;
  }
  for (int x = 0; x < stretch.length; ++x) {
    float mean = 0;
    for (int tap = 0; tap < kTaps; ++tap) mean += window[tap] * columns[x + tap];
    means[x] = mean;
  }
}

// Calls use(x, SsimTerm) along the stretch.
void VisitSsim(const Plane& sum, const Plane& difference, Stretch stretch, const auto& use) {
  WindowMeans<Line> means;
  Blur(sum, stretch, means.sum);
  Blur<true>(sum, stretch, means.sum_squared);
  Blur(difference, stretch, means.difference);
  Blur<true>(difference, stretch, means.difference_squared);
  for (int x = 0; x < stretch.length; ++x) {
    use(x, Ssim<float>({means.sum[x], means.sum_squared[x], means.difference[x],
                        means.difference_squared[x]}));
  }
}

// Returns the sum of PixelLoss.
WIDE_CPU_KERNEL float FindSlopes(const Plane& sum, const Plane& difference, Stretch stretch,
                                 float ssim_weight, std::array<Plane, 3>& slopes) {
  const float* differences = stretch.In(difference);
  float* constant = stretch.In(slopes[0]);
  float* per_sum = stretch.In(slopes[1]);
  float* per_difference = stretch.In(slopes[2]);
  Line losses;
  VisitSsim(sum, difference, stretch, [&](int x, const SsimTerm<float>& ssim) {
    losses[x] = PixelLoss(differences[x], ssim.value, ssim_weight);
    constant[x] = ssim.slopes.constant;
    per_sum[x] = ssim.slopes.per_sum;
    per_difference[x] = ssim.slopes.per_difference;
  });
  return Sum(losses, stretch.length);
}

// Turns each gain into `share` of the gradient.
WIDE_CPU_KERNEL void SpreadSlopes(const Plane& sum, const Plane& difference, Stretch stretch,
                                  float ssim_weight, const std::array<Plane, 3>& slopes,
                                  float share, Plane& gain) {
  SsimSlopes<Line> blurred;
  Blur(slopes[0], stretch, blurred.constant);
  Blur(slopes[1], stretch, blurred.per_sum);
  Blur(slopes[2], stretch, blurred.per_difference);
  const float* sums = stretch.In(sum);
  const float* differences = stretch.In(difference);
  float* gains = stretch.In(gain);
  for (int x = 0; x < stretch.length; ++x) {
    gains[x] *= share * PixelLossBackward(
                            sums[x], differences[x],
                            {blurred.constant[x], blurred.per_sum[x], blurred.per_difference[x]},
                            ssim_weight);
  }
}

WIDE_CPU_KERNEL float WeightedSsim(const Plane& sum, const Plane& difference, Stretch stretch,
                                   const Plane& weight) {
  const float* weights = stretch.In(weight);
  Line terms;
  VisitSsim(sum, difference, stretch,
            [&](int x, const SsimTerm<float>& ssim) { terms[x] = weights[x] * ssim.value; });
  return Sum(terms, stretch.length);
}

}  // namespace

void ImageLoss::FindResiduals(const ColorPlanes& render, const Photo& photo, Vec3f background,
                              bool round_to_bytes, bool escapes_clamp, const Look* look) {
  const int width = render[0].width(), height = render[0].height();
  for (ColorPlanes* planes : {&sum_, &difference_, &gradients_}) {
    Resize(*planes, width, height);
  }
  weight_.Resize(width, height);
  const PhotoBytes bytes = BytesOf(photo);
  const auto find_row = [&](size_t row) {
    const int y = int(row);
    for (int x = 0; x < width; ++x) {
      const PhotoSample sample = SamplePhoto(bytes, width, height, x, y, background);
      const LookSample seen =
          look != nullptr ? SampleLook(*look, bytes, width, height, x, y) : LookSample();
      for (int c = 0; c < 3; ++c) {
        const float value = round_to_bytes ? RoundToByte(render[c][y][x]) : render[c][y][x];
        const Residual<float> residual = MakeExposedResidual(
            value, seen.gain[c], sample.color[c], sample.weight * seen.weight, escapes_clamp);
        sum_[c][y][x] = residual.sum;
        difference_[c][y][x] = residual.difference;
        gradients_[c][y][x] = residual.gain;
      }
      weight_[y][x] = sample.weight;
    }
  };
  ParallelFor(height, find_row, 4);
}

float ImageLoss::Differentiate(const ColorPlanes& render, const Photo& photo, const Step& step) {
  const float ssim_weight = step.ssim_weight;
  FindResiduals(render, photo, step.background, false, step.escapes_clamps, step.look);
  Resize(slopes_, weight_.width(), weight_.height());
  const double share = 1.0 / 3 / weight_.width() / weight_.height();
  double total = 0;
  for (int c = 0; c < 3; ++c) {
    total += SumStretches(weight_, [&](Stretch stretch) {
      return FindSlopes(sum_[c], difference_[c], stretch, ssim_weight, slopes_);
    });
    SumStretches(weight_, [&](Stretch stretch) {
      SpreadSlopes(sum_[c], difference_[c], stretch, ssim_weight, slopes_, float(share),
                   gradients_[c]);
      return 0;
    });
  }
  return float(total * share);
}

Score ImageLoss::Compare(const ColorPlanes& render, const Photo& photo, Vec3f background) {
  FindResiduals(render, photo, background, true, false, nullptr);
  double weights = 0, squared_error = 0, ssim = 0;
  for (int c = 0; c < 3; ++c) {
    ssim += SumStretches(weight_, [&](Stretch stretch) {
      return WeightedSsim(sum_[c], difference_[c], stretch, weight_);
    });
    for (int y = 0; y < weight_.height(); ++y) {
      for (int x = 0; x < weight_.width(); ++x) {
        const double weight = weight_[y][x];
        weights += weight;
        // The difference holds the weight once already, so its square holds it twice.
        if (weight > 0) squared_error += Square<double>(difference_[c][y][x]) / weight;
      }
    }
  }
  if (weights == 0) return {Psnr(0), 1};
  return {Psnr(squared_error / weights), ssim / weights};
}

}  // namespace splatkiln::cpu
