#include "core/capture/readers/colmap_project.h"

#include "absl/strings/str_format.h"
#include "common/status_macros.h"
#include "core/capture/field_reader.h"
#include "core/capture/photo_finder.h"
#include "core/capture/readers/colmap_model.h"
#include "core/capture/readers/point_ply.h"
#include "core/capture/readers/posed_files.h"
#include "core/capture/readouts_file.h"

namespace splatkiln {
namespace {

Encoding EncodingOf(const fs::path& model) {
  const auto has = [&](const char* name) { return IsFile(model / name); };
  if (has("cameras.bin") && has("images.bin")) return Encoding::kBinary;
  return has("cameras.txt") || has("images.txt") ? Encoding::kText : Encoding::kBinary;
}

fs::path ModelFile(const fs::path& model, const std::string& stem) {
  return model / (stem + (EncodingOf(model) == Encoding::kBinary ? ".bin" : ".txt"));
}

absl::Status ReadPoses(const CaptureFiles& files, const fs::path& model,
                       ColmapModelParser& parser) {
  const fs::path cameras = ModelFile(model, "cameras");
  const fs::path images = ModelFile(model, "images");
  for (const fs::path& file : {cameras, images}) {
    if (IsFile(file)) continue;
    return files.Blame(file, absl::NotFoundError("this file of the COLMAP model is missing. Copy "
                                                 "the model's whole folder."));
  }
  const Encoding encoding = EncodingOf(model);
  ASSIGN_OR_RETURN(MappedFile file, files.Read(cameras));
  RETURN_IF_ERROR(files.Blame(cameras, parser.ParseCameras(file.bytes(), encoding)));
  ASSIGN_OR_RETURN(file, files.Read(images));
  return files.Blame(images, parser.ParseImages(file.bytes(), encoding));
}

absl::Status ReadPoints(const CaptureFiles& files, const fs::path& model,
                        ColmapModelParser& parser) {
  Capture& capture = parser.capture();
  std::vector<SeedPoint>& points = capture.reconstruction.points;
  for (const fs::path& path :
       {ModelFile(model, "points3D"), model / "points3D.bin", model / "points3D.txt"}) {
    if (!points.empty() || !IsFile(path)) continue;
    ASSIGN_OR_RETURN(const MappedFile file, files.Read(path));
    const Encoding encoding = path.extension() == ".bin" ? Encoding::kBinary : Encoding::kText;
    RETURN_IF_ERROR(files.Blame(path, parser.ParsePoints(file.bytes(), encoding)));
  }
  // The paper's code leaves a copy of the points there, and people put a scanner's cloud there.
  const fs::path ply = model / "points3D.ply";
  if (!IsFile(ply) || !capture.reconstruction.tracks.empty()) return absl::OkStatus();
  const size_t own = points.size();
  if (own > 0 && CountPlyPoints(files, ply) <= own) return absl::OkStatus();
  ASSIGN_OR_RETURN(points, ReadPointPly(files, ply));
  if (own > 0) {
    capture.warnings.push_back(
        absl::StrFormat("The %d points of %s are used in place of the model's %d.", points.size(),
                        files.Name(ply), own));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ReadNameList(const CaptureFiles& files,
                                                      const fs::path& file) {
  std::vector<std::string> names;
  if (!IsFile(file)) return names;
  ASSIGN_OR_RETURN(const MappedFile text, files.Read(file));
  TextReader reader(text.bytes());
  while (reader.NextLine()) names.push_back(PortableName(reader.rest_of_line()));
  RETURN_IF_ERROR(files.Blame(file, reader.status()));
  return names;
}

}  // namespace

bool HoldsColmapModel(const fs::path& folder) {
  // A list of photos alone may be called images.txt.
  return IsFile(folder / "cameras.bin") || IsFile(folder / "images.bin") ||
         IsFile(folder / "cameras.txt") || IsFile(folder / "points3D.txt");
}

absl::StatusOr<std::vector<fs::path>> FindColmapModels(const CaptureFiles& files,
                                                       const fs::path& sparse) {
  std::vector<fs::path> models;
  if (HoldsColmapModel(sparse)) models.push_back(sparse);
  ASSIGN_OR_RETURN(const std::vector<fs::path> children, files.List(sparse));
  for (const fs::path& child : children) {
    if (!IsFolder(child)) continue;
    ASSIGN_OR_RETURN(std::vector<fs::path> candidates, files.List(child / "models"));
    candidates.insert(candidates.begin(), child);
    std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(models),
                 HoldsColmapModel);
  }
  return models;
}

absl::StatusOr<Capture> ReadLargestColmapModel(const CaptureFiles& files,
                                               const std::vector<fs::path>& models,
                                               bool keep_tracks) {
  std::optional<ColmapModelParser> largest;
  std::vector<std::string> sizes;
  for (const fs::path& model : models) {
    ColmapModelParser parser(keep_tracks);
    parser.capture().source = model;
    RETURN_IF_ERROR(ReadPoses(files, model, parser));
    const size_t photos = parser.capture().photos().size();
    sizes.push_back(absl::StrFormat("%s: %d photos", files.Name(model), photos));
    if (!largest || photos > largest->capture().photos().size()) largest.emplace(std::move(parser));
  }
  if (!largest) return absl::NotFoundError("there is no COLMAP model");
  Capture& capture = largest->capture();
  if (models.size() > 1) {
    capture.warnings.push_back(
        absl::StrFormat("There are %d COLMAP models (%s). Only the largest, %s, is used.",
                        models.size(), ListSome(sizes), files.Name(capture.source)));
  }
  capture.format =
      EncodingOf(capture.source) == Encoding::kBinary ? "COLMAP binary" : "COLMAP text";
  RETURN_IF_ERROR(ReadPoints(files, capture.source, *largest));
  if (const fs::path readouts = capture.source / kReadoutsFile; IsFile(readouts)) {
    ASSIGN_OR_RETURN(const MappedFile file, files.Read(readouts));
    RETURN_IF_ERROR(files.Blame(readouts, ApplyReadouts(file.bytes(), capture.reconstruction)));
  }
  return std::move(capture);
}

absl::StatusOr<Capture> ReadColmapProject(const CaptureFiles& files, const fs::path& project,
                                          const fs::path& sparse, const fs::path& photo_folder,
                                          bool keep_tracks) {
  ASSIGN_OR_RETURN(const std::vector<fs::path> models, FindColmapModels(files, sparse));
  ASSIGN_OR_RETURN(Capture capture, ReadLargestColmapModel(files, models, keep_tracks));
  capture.photo_folder = photo_folder;
  RETURN_IF_ERROR(FindPosedPhotos(files, capture));
  ASSIGN_OR_RETURN(capture.lists.train, ReadNameList(files, project / "train_list.txt"));
  ASSIGN_OR_RETURN(capture.lists.val, ReadNameList(files, project / "val_list.txt"));
  ASSIGN_OR_RETURN(capture.lists.test, ReadNameList(files, project / "test_list.txt"));
  return capture;
}

}  // namespace splatkiln
