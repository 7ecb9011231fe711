#include "core/posing/lens_guess.h"

#include <map>
#include <tuple>

#include "common/status_macros.h"

namespace splatkiln::posing {

LensGuess GuessLenses(absl::Span<const PhotoInput> inputs, absl::Span<const ExifTags> tags) {
  constexpr double kUsualFocal = 0.9;  // Of the long side.
  LensGuess guess;
  std::map<std::tuple<std::string, std::optional<double>, int, int, bool>, int> known;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ExifTags& photo = tags[i];
    const auto [width, height] = FeatureSize(inputs[i].size.width, inputs[i].size.height);
    const std::optional<double> focal = photo.FocalLength(width, height);
    const std::string camera = photo.model.empty()
                                   ? inputs[i].file.parent_path().string()
                                   : photo.make + '\n' + photo.model + '\n' + photo.lens_name;
    const auto [entry, is_new] =
        known.emplace(std::tuple(camera, focal ? focal : photo.focal_length_mm,
                                 inputs[i].size.width, inputs[i].size.height, photo.is_panorama),
                      int(known.size()));
    guess.cameras.lens_of.push_back(entry->second);
    if (!is_new) continue;
    guess.cameras.lenses.push_back(
        Optics::Ideal(photo.is_panorama ? Projection::kPanorama : Projection::kPerspective, width,
                      height, focal.value_or(kUsualFocal * Max(width, height))));
    guess.sources.push_back(photo.is_panorama ? LensSource::kKnown
                            : focal           ? LensSource::kExif
                                              : LensSource::kGuess);
  }
  return guess;
}

Optics NearestOptics(const Lens& lens) {
  if (lens.kind == LensKind::kEquirectangular)
    return Optics::Ideal(Projection::kPanorama, lens.width, lens.height, lens.fx);
  const bool is_flat = lens.kind == LensKind::kPerspective || lens.kind == LensKind::kDivision;
  return {is_flat ? Projection::kPerspective : Projection::kFisheye,
          lens.width,
          lens.height,
          {lens.fx, lens.fy / lens.fx - 1, lens.cx, lens.cy,
           lens.radial[0] - lens.radial_divisor[0], lens.radial[1] - lens.radial_divisor[1]}};
}

absl::StatusOr<Lens> LensOf(const Optics& optics, PhotoSize size) {
  const auto [focal, stretch, cx, cy, k1, k2] = optics.terms;
  std::vector<double> parameters = {focal, focal * (1 + stretch), cx, cy, k1, k2, 0, 0};
  const LensModel* model =
      FindColmapLensModel(optics.projection == Projection::kFisheye ? "OPENCV_FISHEYE"
                          : k1 != 0 || k2 != 0                      ? "OPENCV"
                                                                    : "PINHOLE");
  if (optics.projection == Projection::kPanorama) {
    model = FindColmapLensModel("EQUIRECTANGULAR");
    parameters = {double(optics.width), double(optics.height)};
  }
  parameters.resize(model->parameter_count());
  ASSIGN_OR_RETURN(const Lens lens, Lens::Make(*model, optics.width, optics.height, parameters));
  return lens.Resized(size.width, size.height);
}

}  // namespace splatkiln::posing
