// The libFuzzer target for model files, which fuzz.sh builds. Every reader gets every input.
#include <cstdlib>
#include <fstream>

#include "core/model/formats/codecs.h"
#include "core/model/formats/formats.h"
#include "core/model/formats/gzip.h"
#include "core/model/formats/ply_layout.h"
#include "core/model/formats/sog_files.h"
#include "core/model/placement.h"
#include "tests/model/example_model.h"

namespace splatkiln {
namespace {

namespace fs = std::filesystem;

NamedFiles& SogFiles() {
  static NamedFiles files = *Unzip(EncodeSog(ExampleModel(3, 1), {})->head);
  return files;
}

void WriteSeeds(const fs::path& corpus) {
  const Model model = ExampleModel(3, 1);
  std::vector<std::string> warnings;
  for (const char* name : {"a.ply", "a.compressed.ply", "a.spz", "a.sog", "a.glb"}) {
    WriteModel(model, corpus / name, warnings).IgnoreError();
  }
  WritePlacement({}, corpus / "placement").IgnoreError();
  WriteCameras({{"a", Placed(LensOf(8, 6, 50), Mat3d::Identity(), {}), 6}}, {}, corpus / "cameras")
      .IgnoreError();
  std::string meta = SogFiles()["meta.json"];
  std::ofstream(corpus / "sog2") << meta;
  std::ofstream(corpus / "sog3") << meta.replace(meta.rfind('2'), 1, "3");
  fs::create_directory("0_0");
  for (const auto& [name, bytes] : SogFiles()) std::ofstream("0_0/" + name) << bytes;
  std::ofstream(corpus / "lod")
      << R"({"filenames":["0_0/meta.json"],"environment":"0_0/meta.json",)"
      << R"("tree":{"children":[{"lods":{"0":{"file":0}}}]}})";
  // A header that announces extensions, one Gaussian, and the record that gives its axes.
  std::string spz;
  for (const uint32_t word :
       {0x5053474eU, 3U, 1U, 0x20c00U, 0U, 0U, 0U, 0U, 0U, 0xADBE0003U, 4U, 4U}) {
    AppendBytes(spz, word);
  }
  std::ofstream(corpus / "spz") << spz;
  std::ofstream(corpus / "rgb")
      << "ply\nformat ascii 1.0\ncomment postshot.anti_aliasing=1\nelement vertex 1\n"
      << PropertyLines(
             "float",
             "x y z red green blue opacity_linear scalar_scale_0 scale_1 rot_0 rot_1 rot_2 rot_3")
      << "end_header\n1 2 3 9 9 9 1.2 -1 -1 1 0 0 0\n";
}

// Whatever a reader accepts must be fit to use.
void Read(const char* name, std::string_view bytes) {
  std::ofstream(name) << bytes;
  std::vector<std::string> warnings;
  const absl::StatusOr<Model> model = ReadModel(name, warnings);
  if (model.ok() && (model->size() == 0 || model->sh.size() != model->size() * model->sh_count())) {
    std::abort();
  }
}

void ParseEveryWay(std::string_view bytes) {
  Read("model", bytes);
  ReadPlacement("model").IgnoreError();
  ReadCameras("model", {}).IgnoreError();
  // Checksums would keep a changed file from the code behind them.
  if (bytes.starts_with("NGSP")) Read("model", *Gzip(bytes));
  if (bytes.starts_with("{")) {
    SogFiles()["meta.json"] = bytes;
    Read("model", *Zip(SogFiles()));
    Read("lod-meta.json", bytes);
  }
}

}  // namespace
}  // namespace splatkiln

// The first argument is the corpus's folder.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  splatkiln::WriteSeeds((*argv)[1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  splatkiln::ParseEveryWay({reinterpret_cast<const char*>(data), size});
  return 0;
}
