#include "core/mesh/make_mesh.h"

#include <optional>

#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/mesh/bake.h"
#include "core/mesh/marching_cubes.h"
#include "core/mesh/mend.h"
#include "core/mesh/simplify.h"

namespace splatkiln::meshing {

absl::StatusOr<FusedSurface> FuseSurface(Renderer& renderer, Fuser& fuser,
                                         const std::vector<Shot>& shots, const Subject& subject,
                                         const MeshOptions& options,
                                         const OnProgress& on_progress) {
  // What is used of 2 GiB or more.
  constexpr double kMostPixels = 96e6, kMostCrossings = 4e6, kAmpleBytes = 2U << 30;
  const double share = Clamp(double(options.memory_bytes) / kAmpleBytes, 0.01, 1.0);
  const bool alone = options.solid || subject.setting == Setting::kAlone;
  FusedSurface surface{};
  ASSIGN_OR_RETURN(surface.stage, SetStage(renderer, shots, subject, alone,
                                           size_t(share * kMostPixels), on_progress));
  ASSIGN_OR_RETURN(surface.fineness, MeasureFineness(surface.stage));
  ASSIGN_OR_RETURN(surface.volume, FuseVolume(fuser, surface.stage, surface.fineness, options.solid,
                                              size_t(share * kMostCrossings), on_progress));
  return surface;
}

absl::StatusOr<TexturedMesh> FinishMesh(FusedSurface surface, Vec3d offset,
                                        const MeshOptions& options, const OnProgress& on_progress) {
  const FusionRule& rule = surface.volume.rule;
  RETURN_IF_ERROR(on_progress("extracting the surface", 0, 0));
  TexturedMesh result = {.shape = MarchCubes(std::exchange(surface.volume.blocks, {})),
                         .offset = offset};
  Mesh& mesh = result.shape;
  Smooth(mesh);
  RETURN_IF_ERROR(Simplify(mesh, options.most_triangles, options.solid, on_progress));

  // Charts are laid out in the lattice, so that the background gets as few texels as it has pixels.
  RETURN_IF_ERROR(on_progress("unwrapping", 0, 0));
  SortFacesByPlace(mesh, 0);
  const Topology topology(mesh);
  Atlas atlas = MakeAtlas(mesh, topology, rule.lattice.voxel / surface.fineness.photo_pixel);
  const auto move = [&](const auto& motion) {
    ParallelFor(mesh.vertices.size(),
                [&](size_t i) { mesh.vertices[i] = motion(mesh.vertices[i]); });
  };
  move([&](Vec3f node) { return rule.lattice.Leave(node); });

  RETURN_IF_ERROR(on_progress("choosing photos", 0, 0));
  const Palette palette(mesh, topology, surface.stage, rule.truncation);
  RETURN_IF_ERROR(on_progress("texturing", 0, 0));
  result.texture = BakeTexture(mesh, atlas, palette);
  result.unwrapping = std::move(atlas.unwrapping);
  for (const Vec3f color : palette.vertex_colors()) result.colors.push_back(ToBytes(color));

  const Similarity to_model = surface.stage.from_model.Inverse();
  move([&](Vec3f point) { return (to_model.Apply(point.As<double>()) - offset).As<float>(); });
  WidenSlivers(mesh);
  result.normals = VertexNormals(mesh, topology);
  return result;
}

}  // namespace splatkiln::meshing
