// The generated scene's true surfaces, to make meshes from and to score them by.
#pragma once

#include "core/example/example_scene.h"
#include "core/mesh/make_mesh.h"

namespace splatkiln::meshing {

// The longest side of the box about the scene's objects.
inline constexpr double kSubjectSize = 2.45;

// Every photo of the generated scene, with its true depth in place of a model's.
class TracedWorld final : public Renderer {
 public:
  explicit TracedWorld(const ExampleOptions& example);

  absl::StatusOr<Frame> Render(const Camera& camera, const RenderOptions& options) override;
  absl::StatusOr<Score> Compare(const View& view, Vec3f background) override;

  std::vector<Shot> Shots() const;
  absl::StatusOr<TexturedMesh> MakeMesh(Fuser& fuser, const MeshOptions& options = {});

  const ExampleOptions example;
  std::vector<View> views;  // A test may spoil them.

 private:
  std::vector<Camera> cameras_;
  std::vector<std::vector<float>> depths_;
};

struct Agreement {
  double precision;  // The share of the mesh that is near the truth.
  double recall;     // The share of the truth that is near the mesh.

  double FScore() const { return 2 * precision * recall / Max(precision + recall, 1e-9); }
};

// Of the objects, without the ground, as far as the cameras see them. `mesh` is in the ray tracer's
// own frame.
Agreement CompareWithTruth(const Mesh& mesh, double tolerance);

}  // namespace splatkiln::meshing
