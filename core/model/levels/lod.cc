#include "core/model/levels/lod.h"

#include <bit>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "common/atomic_file.h"
#include "common/cancellable.h"
#include "common/files.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/model/edits.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/sog.h"
#include "core/model/json.h"
#include "core/model/layout.h"
#include "core/model/levels/merge.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

struct Leaf {
  Bounds bounds;
  Json runs;  // By level.
};

// Splits as SpatialOrder does, so that each node is one of its cells.
Json TreeOf(std::span<const Leaf> leaves) {
  Bounds bounds;
  for (const Leaf& leaf : leaves) bounds.Add(leaf.bounds.low), bounds.Add(leaf.bounds.high);
  Json node = {{"bound", {{"min", bounds.low}, {"max", bounds.high}}}};
  if (leaves.size() == 1) {
    node["lods"] = leaves[0].runs;
  } else {
    const size_t middle = std::bit_floor(leaves.size() - 1);
    node["children"] = Json::array({TreeOf(leaves.first(middle)), TreeOf(leaves.subspan(middle))});
  }
  return node;
}

Bounds ReachOf(const Model& model) {
  Bounds bounds;
  for (size_t i = 0; i < model.size(); ++i) {
    const float size = std::exp(MaxComponent(model.log_scale[i]));
    for (const float side : {-size, size}) bounds.Add(model.position[i] + Vec3f{side, side, side});
  }
  return bounds;
}

class LodWriter {
 public:
  LodWriter(const Model& model, const std::vector<NamedCamera>& cameras, fs::path folder,
            const LodOptions& options)
      : model_(model), cameras_(cameras), folder_(std::move(folder)), options_(options) {
    size_t count = 1;
    while (model.size() >> (count - 1) > options.coarsest) ++count;
    levels_.resize(count);
  }

  absl::Status Write() {
    constexpr size_t kFilesAtOnce = 2;  // Of level 0. With the others', enough work for all cores.
    const std::vector<uint32_t> order = SpatialOrder(model_);
    const size_t batch = kFilesAtOnce * options_.file;
    for (size_t start = 0; start < order.size(); start += batch) {
      RETURN_IF_ERROR(options_.on_progress(double(start) / double(order.size())));
      AddLeaves(std::span(order).subspan(start, Min(batch, order.size() - start)));
      for (Level& level : levels_) {
        if (start + batch >= order.size() && level.open) Close(level);
      }
      RETURN_IF_ERROR(WriteFullFiles());
    }
    return WriteFileAtomically(folder_ / kLodMetaName, {JsonText(Meta())});
  }

 private:
  struct File {
    size_t index;  // Into `names_`.
    Model content;
  };
  struct Level {
    std::optional<File> open;
    size_t files = 0, gaussians = 0;
  };

  void AddLeaves(std::span<const uint32_t> order) {
    std::vector<std::vector<Model>> pyramids(CeilDiv(order.size(), options_.leaf));
    const auto build = [&](size_t n) {
      const auto rest = order.subspan(n * options_.leaf);
      pyramids[n].push_back(Picked(model_, rest.first(Min(options_.leaf, rest.size()))));
      while (pyramids[n].size() < levels_.size()) pyramids[n].push_back(Halved(pyramids[n].back()));
    };
    ParallelFor(pyramids.size(), build, 1);
    for (std::vector<Model>& pyramid : pyramids) {
      leaves_.push_back({ReachOf(pyramid[0])});
      for (size_t level = 0; level < levels_.size(); ++level)
        leaves_.back().runs[std::to_string(level)] = AddRun(level, std::move(pyramid[level]));
    }
  }

  Json AddRun(size_t number, Model run) {
    Level& level = levels_[number];
    const size_t count = run.size(), offset = level.open ? level.open->content.size() : 0;
    if (level.open) {
      Append(level.open->content, run);
    } else {
      level.open = {names_.size(), std::move(run)};
      names_.push_back(absl::StrCat(number, "_", level.files++, "/", kSogMetaName));
    }
    level.gaussians += count;
    Json place = {{"file", level.open->index}, {"offset", offset}, {"count", count}};
    if (offset + count >= options_.file) Close(level);
    return place;
  }

  void Close(Level& level) { full_.push_back(*std::exchange(level.open, std::nullopt)); }

  absl::Status WriteFile(const File& file) const {
    ASSIGN_OR_RETURN(const NamedFiles parts, SogFiles(file.content, cameras_, [&] {
                       std::vector<uint32_t> as_it_is(file.content.size());
                       std::iota(as_it_is.begin(), as_it_is.end(), 0);
                       return as_it_is;
                     }));
    const fs::path folder = (folder_ / names_[file.index]).parent_path();
    RETURN_IF_ERROR(MakeFolders(folder));
    for (const auto& [name, bytes] : parts)
      RETURN_IF_ERROR(WriteFileAtomically(folder / name, {bytes}));
    return absl::OkStatus();
  }

  absl::Status WriteFullFiles() {
    const std::vector<File> files = std::exchange(full_, {});
    return ForEachInParallel(files.size(), nullptr, [&](size_t i) { return WriteFile(files[i]); });
  }

  Json Meta() const {
    std::vector<size_t> counts(levels_.size());
    std::ranges::transform(levels_, counts.begin(), &Level::gaussians);
    Json meta = {{"version", 1},
                 {"asset", {{"generator", "splatkiln"}, {kOffsetKey, model_.offset}}},
                 {"count", std::reduce(counts.begin(), counts.end())},
                 {"counts", counts},
                 {"lodLevels", levels_.size()},
                 {"filenames", names_},
                 {"tree", TreeOf(leaves_)}};
    if (model_.antialiased) meta["model"] = kSogAntialiased;
    return meta;
  }

  const Model& model_;
  const std::vector<NamedCamera>& cameras_;
  const fs::path folder_;
  const LodOptions& options_;
  std::vector<Level> levels_;
  std::vector<Leaf> leaves_;
  std::vector<std::string> names_;
  std::vector<File> full_;
};

}  // namespace

absl::Status WriteLod(const Model& model, const std::vector<NamedCamera>& cameras,
                      const fs::path& folder, const LodOptions& options) {
  RemoveTree(folder / kLodMetaName);  // It must never list files of another model.
  return LodWriter(model, cameras, folder, options).Write();
}

}  // namespace splatkiln
