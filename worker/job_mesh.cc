#include "worker/job_mesh.h"

#include "common/atomic_file.h"
#include "common/memory_limit.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "core/mesh/make_mesh.h"
#include "core/mesh/mesh_files.h"
#include "core/mesh/portraits.h"
#include "core/train/session_renderer.h"

namespace splatkiln {
namespace {

meshing::MeshOptions OptionsOf(const v1::JobOptions& given, bool is_cut_out) {
  meshing::MeshOptions options = {.solid = is_cut_out, .memory_bytes = HostMemoryLimit() / 4};
  if (given.has_mesh_triangles()) options.most_triangles = given.mesh_triangles();
  if (given.memory_limit_mib() > 0)
    options.memory_bytes = Min(options.memory_bytes, size_t(given.memory_limit_mib()) << 20);
  return options;
}

// Depth needs no colours, which are most of a model's bytes.
Model ShapeOf(const Model& model) {
  return {.antialiased = model.antialiased,
          .offset = model.offset,
          .position = model.position,
          .log_scale = model.log_scale,
          .rotation = model.rotation,
          .opacity_logit = model.opacity_logit,
          .sh = std::vector<Vec3f>(model.size())};
}

absl::StatusOr<meshing::FusedSurface> FuseOnDevice(Job& job, const MeshSource& source,
                                                   const Subject& subject,
                                                   const meshing::MeshOptions& options,
                                                   const meshing::OnProgress& on_progress) {
  std::vector<meshing::Shot> shots;
  shots.reserve(source.views.size());
  for (size_t i = 0; i < source.views.size(); ++i)
    shots.push_back({source.cameras[i].camera, &source.views[i]});
  ASSIGN_OR_RETURN(Backend* const backend, job.AcquireDevice());
  ASSIGN_OR_RETURN(const auto renderer, OpenRenderer(*backend, ShapeOf(source.model)));
  return meshing::FuseSurface(*renderer, *backend->OpenFuser(), shots, subject, options,
                              on_progress);
}

absl::Status WriteMeshFiles(Job& job, const meshing::TexturedMesh& mesh) {
  const std::filesystem::path folder = job.result_folder();
  const auto& formats = job.spec().options().mesh_formats();
  RETURN_IF_ERROR(meshing::WriteTexturedMesh(mesh, folder));
  if (std::ranges::count(formats, "stl") > 0)
    RETURN_IF_ERROR(meshing::WriteStl(mesh.shape, folder / "mesh.stl"));
  if (std::ranges::count(formats, "ply") > 0)
    RETURN_IF_ERROR(meshing::WriteColoredPly(mesh, folder / "mesh.ply"));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CaptionedPictures> WriteJobMesh(Job& job, const MeshSource& source,
                                               JobMetrics& metrics) {
  const meshing::MeshOptions options = OptionsOf(job.spec().options(), source.is_cut_out);
  const meshing::OnProgress on_progress = [&](std::string_view activity, int done, int total) {
    job.SetActivity(std::string(activity), done, total);
    return job.CheckStop();
  };
  Subject subject = FindSubject(source.model, source.cameras, source.up);
  if (source.is_cut_out) subject = AsAlone(subject, source.model);
  ASSIGN_OR_RETURN(meshing::FusedSurface surface,
                   FuseOnDevice(job, source, subject, options, on_progress));
  job.ReleaseDevice();
  metrics.seconds.Lap("fuse");
  ASSIGN_OR_RETURN(
      const meshing::TexturedMesh mesh,
      meshing::FinishMesh(std::move(surface), source.model.offset, options, on_progress));
  metrics.seconds.Lap("mesh");

  RETURN_IF_ERROR(on_progress("writing the mesh", 0, 0));
  absl::Status written;
  CaptionedPictures pictures;
  absl::StatusOr<std::string> preview;
  ParallelInvoke([&] { written = WriteMeshFiles(job, mesh); },
                 [&] {
                   pictures = meshing::DrawPortraits(mesh, source.model, subject);
                   preview = EncodeJpeg(meshing::ContactSheet(pictures), 85);
                 });
  RETURN_IF_ERROR(written);
  RETURN_IF_ERROR(preview.status());
  RETURN_IF_ERROR(WriteFileAtomically(job.result_folder() / "mesh-preview.jpg", {*preview}));
  metrics.seconds.Lap("write_mesh");
  metrics.triangles = mesh.shape.faces.size();
  job.SetMetric("triangles", double(metrics.triangles));
  return pictures;
}

}  // namespace splatkiln
