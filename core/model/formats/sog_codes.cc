#include "core/model/formats/sog_codes.h"

#include <bit>
#include <cstring>

#include "common/bytes.h"
#include "common/parallel.h"
#include "core/math/quantile.h"
#include "core/model/formats/palette.h"
#include "core/model/formats/sightings.h"
#include "core/model/layout.h"

namespace splatkiln {
namespace {

constexpr uint8_t kRotationTag = 252, kOpaque = 255;

float Squeeze(float x) { return std::copysign(std::log1p(std::abs(x)), x); }
float Unsqueeze(float x) { return std::copysign(std::expm1(std::abs(x)), x); }

Bounds SqueezedBounds(const Model& model) {
  Bounds bounds;
  for (const Vec3f position : model.position) bounds.Add(position);
  return {Map(bounds.low, Squeeze), Map(bounds.high, Squeeze)};
}

// The length that one code stands for, along each axis.
Vec3f PositionUnit(const Bounds& squeezed, Vec3f position) {
  return (squeezed.high - squeezed.low) * (1.0F / UINT16_MAX) *
         Map(position, [](float x) { return 1 + std::abs(x); });
}

constexpr float kLimit = 20;  // So that one wild value cannot claim the levels.

std::vector<float> SampleOf(const std::vector<Vec3f>& vectors) {
  constexpr size_t kSamples = 200'000;
  std::vector<float> values;
  for (size_t i = 0; i < vectors.size(); i += CeilDiv(vectors.size(), kSamples)) {
    for (int axis = 0; axis < 3; ++axis) {
      values.push_back(Clamp(vectors[i][axis], -kLimit, kLimit));
    }
  }
  return values;
}

// For steps of several codes. Among learnt levels, one such step would make a large Gaussian many
// times larger. A share of `too_low` is raised to the lowest level.
Codebook EvenCodebook(const std::vector<Vec3f>& vectors, double too_low) {
  const float high =
      MaxComponent(std::ranges::max(vectors, {}, [](Vec3f v) { return MaxComponent(v); }));
  return {Quantile(SampleOf(vectors), too_low), Clamp(high, -kLimit, kLimit)};
}

uint32_t RoundToStep(float code, uint32_t step, uint32_t top) {
  return Min(top, step * RoundWithin(code / float(step), CeilDiv(top, step)));
}

// The steps between the codes of one number, for each grade.
class Steps {
 public:
  // cost(i, stiffness) is that of an error of one code in Gaussian i.
  Steps(const Tolerance& tolerance, uint32_t widest,
        absl::FunctionRef<float(size_t, const Stiffness&)> cost)
      : grades_(tolerance.grade) {
    constexpr size_t kStride = 5;
    std::array<double, Tolerance::kGrades> sums{}, counts{};
    for (size_t i = 0; i < grades_.size(); i += kStride) {
      sums[grades_[i]] += cost(i, tolerance.stiffness[i]);
      counts[grades_[i]] += 1;
    }
    for (int grade = 0; grade < Tolerance::kGrades; ++grade) {
      // Rounding errs by a twelfth of the step's square.
      const double step = std::sqrt(12 * counts[grade] / (sums[grade] + 1e-30));
      steps_[grade] = uint32_t(std::lround(Clamp<double>(step, 1, widest)));
    }
  }

  uint32_t Of(size_t gaussian) const { return grades_.empty() ? 1 : steps_[grades_[gaussian]]; }

 private:
  const std::vector<uint8_t>& grades_;
  std::array<uint32_t, Tolerance::kGrades> steps_{};
};

// Beyond this, an error no longer costs as its square.
constexpr uint32_t kWidestByteStep = 32;

// Fills red, green and blue.
SogCodes::Levels CodeByLevels(const std::vector<Vec3f>& values, const Tolerance& tolerance,
                              Vec3f Stiffness::*stiffness, double too_low,
                              std::vector<Texel>& texels) {
  const Codebook codebook =
      tolerance.grade.empty() ? Codebook(SampleOf(values)) : EvenCodebook(values, too_low);
  texels.assign(values.size(), {0, 0, 0, kOpaque});
  for (int axis = 0; axis < 3; ++axis) {
    const Steps steps(tolerance, kWidestByteStep, [&](size_t i, const Stiffness& own) {
      return (own.*stiffness)[axis] * Square(codebook.GapAt(values[i][axis]));
    });
    ParallelFor(values.size(), [&](size_t i) {
      texels[i][axis] = uint8_t(RoundToStep(codebook.PlaceOf(values[i][axis]), steps.Of(i), 255));
    });
  }
  return codebook.levels();
}

void CodePositions(const Model& model, const Tolerance& tolerance, SogCodes& codes) {
  codes.bounds = SqueezedBounds(model);
  codes.low.assign(model.size(), {0, 0, 0, kOpaque});
  codes.high = codes.low;
  for (int axis = 0; axis < 3; ++axis) {
    const Steps steps(tolerance, 2048, [&](size_t i, const Stiffness& own) {
      return own.position * Square(PositionUnit(codes.bounds, model.position[i])[axis]);
    });
    ParallelFor(model.size(), [&](size_t i) {
      const float squeezed = Squeeze(model.position[i][axis]);
      const float unit = codes.bounds.Fraction({squeezed, squeezed, squeezed})[axis];
      // Only a power of two leaves the low byte fewer values.
      const uint32_t step = std::bit_floor(steps.Of(i) * 3 / 2);
      const uint32_t code = RoundToStep(unit * UINT16_MAX, step, UINT16_MAX);
      codes.low[i][axis] = uint8_t(code);
      codes.high[i][axis] = uint8_t(code >> 8);
    });
  }
}

void CodeRotations(const Model& model, const Tolerance& tolerance, SogCodes& codes) {
  constexpr float kUnit = std::numbers::sqrt2_v<float> / 255;
  const Steps steps(tolerance, kWidestByteStep, [](size_t /*i*/, const Stiffness& own) {
    return own.rotation * Square(kUnit);
  });
  codes.rotations.resize(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    const Quatf q = Normalized(model.rotation[i]);
    const auto [largest, rest] = SmallestThree::Of({q.w, q.x, q.y, q.z});
    for (int axis = 0; axis < 3; ++axis) {
      codes.rotations[i][axis] = uint8_t(RoundToStep((rest[axis] + 1) / 2 * 255, steps.Of(i), 255));
    }
    codes.rotations[i][3] = uint8_t(kRotationTag + largest);
  });
}

// Version 3's: along the rotation's axis, with a length of 1 for half a turn.
Quatf FromRotationVector(Texel texel) {
  const Vec3f vector = Map(Vec3<uint8_t>{texel[0], texel[1], texel[2]}.As<float>(), [](float code) {
    return (code - 128) / 127 * std::numbers::pi_v<float> / 2;
  });
  const float half_angle = Length(vector);
  const Vec3f axis = vector * (half_angle > 0 ? std::sin(half_angle) / half_angle : 0);
  return {std::cos(half_angle), axis.x, axis.y, axis.z};
}

Vec3f LookUp(const SogCodes::Levels& levels, Texel texel) {
  return {levels[texel[0]], levels[texel[1]], levels[texel[2]]};
}

// Takes higher SH to where distance is visible error.
PaletteRow AsVisible(const Vec3f* sh, const ShMatrix& metric, size_t terms) {
  PaletteRow row{};
  for (size_t j = 1; j <= terms; ++j) {
    Vec3f sum{};
    for (size_t k = j; k <= terms; ++k) sum += sh[k] * metric[j][k];
    std::memcpy(&row[3 * (j - 1)], &sum, sizeof(sum));
  }
  return row;
}

// A palette's entries, from there back to SH.
std::vector<Vec3f> EntriesAsSh(const Palette& palette, const ShMatrix& metric, size_t terms) {
  std::vector<Vec3f> entries(palette.entries.size() * terms);
  ParallelFor(palette.entries.size(), [&](size_t i) {
    Vec3f* entry = &entries[i * terms];
    std::memcpy(entry, palette.entries[i].data(), terms * sizeof(Vec3f));
    for (size_t j = terms; j > 0; --j) {
      for (size_t k = j + 1; k <= terms; ++k) entry[j - 1] += entry[k - 1] * -metric[j][k];
      entry[j - 1] = entry[j - 1] * (1 / metric[j][j]);
    }
  });
  return entries;
}

}  // namespace

PaletteShape PaletteShape::Usual(size_t gaussians) {
  // At this ratio the palette is about a fifth of the file.
  constexpr size_t kGaussiansPerEntry = 10, kMinSize = 256;
  return {
      Min(gaussians, Clamp(gaussians / kGaussiansPerEntry, kMinSize, SogCodes::kMaxPaletteSize))};
}

void SogCodes::CodeShapes(const Model& model, const Tolerance& tolerance) {
  ParallelInvoke(
      [&] {
        CodePositions(model, tolerance, *this);
        CodeRotations(model, tolerance, *this);
      },
      [&] {
        constexpr double kTooThinToSee = 0.01;
        scale_levels =
            CodeByLevels(model.log_scale, tolerance, &Stiffness::log_scale, kTooThinToSee, scales);
      });
}

std::vector<Vec3f> SogCodes::CodeHigherSh(const Model& model,
                                          const std::vector<NamedCamera>& cameras,
                                          const PaletteShape& shape) {
  std::vector<Vec3f> dc = ConstantBand(model);
  const size_t terms = model.sh_count() - 1;
  if (terms == 0) return dc;
  const Sightings sightings(model, cameras);
  const ShMatrix metric = sightings.ErrorMetric();
  // Vectors would clear these, on one core.
  Bytes seen_bytes(model.size() * sizeof(Sighting));
  Bytes visible_bytes((model.size() + 1) * sizeof(PaletteRow));
  auto* const seen = reinterpret_cast<Sighting*>(seen_bytes.data());
  void* start = visible_bytes.data();
  size_t room = visible_bytes.size();
  auto* const visible = static_cast<PaletteRow*>(std::align(alignof(PaletteRow), 1, start, room));
  WeightedVectors vectors = {visible, 3 * terms, std::vector<float>(model.size())};
  ParallelRanges(model.size(), /*grain=*/4096, [&](size_t begin, size_t end) {
    sightings.Find(begin, std::span(seen + begin, seen + end));
    for (size_t i = begin; i < end; ++i) {
      vectors.weights[i] =
          shape.weights.empty() ? seen[i].prominence : shape.weights[i] * seen[i].spread;
      visible[i] = AsVisible(&model.sh[i * (terms + 1)], metric, terms);
    }
  });
  const Palette palette = BuildPalette(vectors, shape.size);
  const std::vector<Vec3f> exact = EntriesAsSh(palette, metric, terms);
  const Codebook codebook(SampleOf(exact));
  sh_levels = codebook.levels();
  entries.assign(exact.size(), {0, 0, 0, kOpaque});
  ParallelFor(exact.size(), [&](size_t i) {
    for (int c = 0; c < 3; ++c)
      entries[i][c] = uint8_t(RoundToStep(codebook.PlaceOf(exact[i][c]), shape.step, 255));
  });
  labels.resize(model.size());
  ParallelFor(model.size(), [&](size_t i) {
    const uint32_t label = palette.labels[i];
    labels[i] = {uint8_t(label), uint8_t(label >> 8), 0, kOpaque};
    for (size_t k = 1; k <= terms; ++k) {
      const Vec3f error =
          model.sh[i * (terms + 1) + k] - LookUp(sh_levels, entries[label * terms + k - 1]);
      dc[i] += error * (seen[i].mean_basis[int(k)] / float(kSh0));
    }
  });
  return dc;
}

void SogCodes::CodeColors(const Model& model, const std::vector<Vec3f>& dc,
                          const Tolerance& tolerance) {
  color_levels = CodeByLevels(dc, tolerance, &Stiffness::dc, /*too_low=*/0, colors);
  const Steps steps(tolerance, kWidestByteStep,
                    [](size_t /*i*/, const Stiffness& own) { return own.opacity / Square(255.F); });
  ParallelFor(model.size(), [&](size_t i) {
    // Steps count from the top, where many are.
    const float clearness = 255 * (1 - Sigmoid(model.opacity_logit[i]));
    colors[i][3] = uint8_t(255 - RoundToStep(clearness, steps.Of(i), 255));
  });
}

uint32_t SogCodes::LabelOf(size_t gaussian) const {
  const Texel texel = labels[gaussian];
  return texel[0] | texel[1] << 8 | (version == 2 ? 0 : texel[2] << 16);
}

void SogCodes::Restore(Model& model) const {
  const size_t terms = model.sh_count() - 1;
  ParallelFor(model.size(), [&](size_t i) {
    Vec3f* const sh = &model.sh[i * model.sh_count()];
    for (size_t k = 0; k < terms && !labels.empty(); ++k)
      sh[k + 1] = LookUp(sh_levels, entries[LabelOf(i) * terms + k]);
    if (!low.empty()) {
      const auto unit = [&](int axis) {
        return ToUnit(low[i][axis] | high[i][axis] << 8, UINT16_MAX);
      };
      const Texel turn = rotations[i];
      model.position[i] = Map(bounds.At({unit(0), unit(1), unit(2)}), Unsqueeze);
      model.log_scale[i] = LookUp(scale_levels, scales[i]);
      model.rotation[i] =
          version == 2 ? PackedRotation{turn[3] % 4U, {turn[0], turn[1], turn[2]}}.Restore(255)
                       : FromRotationVector(turn);
    }
    if (colors.empty()) return;
    sh[0] = LookUp(color_levels, colors[i]);
    if (version == 2) {
      model.opacity_logit[i] = OpacityLogit(colors[i][3]);
    } else {
      constexpr float kOpaqueCode = 204;
      SetLinearOpacity(model, i, Square(static_cast<float>(colors[i][3]) / kOpaqueCode));
    }
  });
}

std::vector<Vec3f> ConstantBand(const Model& model) {
  std::vector<Vec3f> dc(model.size());
  ParallelFor(model.size(), [&](size_t i) { dc[i] = model.sh[i * model.sh_count()]; });
  return dc;
}

bool SogPositionsAreCoarse(const Model& model) {
  const Bounds bounds = SqueezedBounds(model);
  return SampledMedian(model.size(), [&](size_t i) {
           return std::log(MaxComponent(PositionUnit(bounds, model.position[i]))) -
                  MaxComponent(model.log_scale[i]);
         }) > std::log(0.5F);
}

}  // namespace splatkiln
