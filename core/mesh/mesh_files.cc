#include "core/mesh/mesh_files.h"

#include <charconv>

#include "absl/strings/str_format.h"
#include "common/atomic_file.h"
#include "common/bytes.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/image/photo_codec.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/glb_container.h"
#include "core/model/json.h"
#include "core/model/packing.h"

namespace splatkiln::meshing {
namespace {

namespace fs = std::filesystem;

constexpr char kMaterial[] =
    "newmtl photos\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd mesh.jpg\n";

// From 0 to 1, with y down.
Vec2<float> TextureCoordinates(const TexturedMesh& mesh, size_t place) {
  const Vec2<float> at = mesh.unwrapping.places[place];
  return {at.x / float(mesh.texture.width), at.y / float(mesh.texture.height)};
}

// In the fewest digits that read back as the same number.
void AppendNumber(std::string& text, char before, auto number) {
  std::array<char, 32> digits = {before};
  text.append(digits.data(), std::to_chars(&digits[1], digits.end(), number).ptr);
}

// Adds write(text, i) for each i below `count` to `parts`, on all cores.
void AppendLines(std::vector<std::string>& parts, size_t count, const auto& write) {
  constexpr size_t kLinesPerPart = 16384;
  const size_t first = parts.size();
  parts.resize(first + CeilDiv(count, kLinesPerPart));
  const auto fill = [&](size_t part) {
    std::string text;
    for (size_t i = part * kLinesPerPart; i < Min(count, (part + 1) * kLinesPerPart); ++i) {
      write(text, i);
      text += '\n';
    }
    parts[first + part] = std::move(text);
  };
  ParallelFor(parts.size() - first, fill, 1);
}

absl::Status WriteObj(const TexturedMesh& mesh, const fs::path& folder) {
  std::vector<std::string> parts = {"mtllib mesh.mtl\nusemtl photos\n"};
  AppendLines(parts, mesh.shape.vertices.size(), [&](std::string& text, size_t i) {
    text += 'v';
    for (int axis = 0; axis < 3; ++axis) AppendNumber(text, ' ', mesh.shape.vertices[i][axis]);
  });
  AppendLines(parts, mesh.unwrapping.places.size(), [&](std::string& text, size_t i) {
    const auto [u, v] = TextureCoordinates(mesh, i);
    text += "vt";
    for (const float number : {u, 1 - v}) AppendNumber(text, ' ', number);
  });
  AppendLines(parts, mesh.shape.faces.size(), [&](std::string& text, size_t f) {
    text += 'f';
    for (int k = 0; k < 3; ++k) {
      AppendNumber(text, ' ', mesh.shape.faces[f][k] + 1);
      AppendNumber(text, '/', mesh.unwrapping.faces[f][k] + 1);
    }
  });
  RETURN_IF_ERROR(WriteFileAtomically(folder / "mesh.mtl", {kMaterial}));
  return WriteFileAtomically(folder / "mesh.obj", {parts.begin(), parts.end()});
}

struct GlbVertex {
  Vec3f position, normal;
  Vec2<float> texture;
};

Json DescribeGlb(const TexturedMesh& mesh, size_t jpeg_bytes) {
  constexpr int kUint32 = 5125, kFloat = 5126, kVertices = 34962, kIndices = 34963;
  constexpr int kLinear = 9729, kClampToEdge = 33071;
  constexpr const char* kUnlit = "KHR_materials_unlit";
  const size_t count = mesh.unwrapping.places.size(), faces = mesh.shape.faces.size();
  Json gltf = {{"scene", 0}, {"extensionsUsed", {kUnlit}}};
  gltf["asset"] = {{"version", "2.0"}, {"generator", "splatkiln"}};
  gltf["asset"]["extras"][kOffsetKey] = mesh.offset;
  gltf["scenes"][0]["nodes"][0] = 0;
  // The half turn of model.glb, from right-down-forward to glTF's left-up-forward.
  gltf["nodes"][0] = {{"mesh", 0}, {"rotation", {0, 0, 1, 0}}};
  size_t size = 0;
  for (const size_t length : {count * sizeof(GlbVertex), faces * sizeof(Face), jpeg_bytes}) {
    gltf["bufferViews"].push_back({{"buffer", 0}, {"byteOffset", size}, {"byteLength", length}});
    size += length;
  }
  gltf["buffers"][0]["byteLength"] = size;
  gltf["bufferViews"][0].update({{"byteStride", sizeof(GlbVertex)}, {"target", kVertices}});
  gltf["bufferViews"][1]["target"] = kIndices;

  Json& accessors = gltf["accessors"] = Json::array();
  Json attributes;
  const auto add = [&](const char* name, const char* type, size_t offset) {
    attributes[name] = accessors.size();
    accessors.push_back({{"bufferView", 0}, {"byteOffset", offset}, {"count", count}});
    accessors.back().update({{"componentType", kFloat}, {"type", type}});
  };
  add("POSITION", "VEC3", offsetof(GlbVertex, position));
  add("NORMAL", "VEC3", offsetof(GlbVertex, normal));
  add("TEXCOORD_0", "VEC2", offsetof(GlbVertex, texture));
  Bounds bounds;
  for (const Vec3f vertex : mesh.shape.vertices) bounds.Add(vertex);
  accessors[0].update({{"min", bounds.low}, {"max", bounds.high}});
  accessors.push_back(
      {{"bufferView", 1}, {"componentType", kUint32}, {"count", 3 * faces}, {"type", "SCALAR"}});
  gltf["meshes"][0]["primitives"][0] = {
      {"attributes", attributes}, {"indices", attributes.size()}, {"material", 0}};

  gltf["images"][0] = {{"bufferView", 2}, {"mimeType", "image/jpeg"}};
  // Without mipmaps, which would mix each chart with its neighbours in the atlas.
  gltf["samplers"][0] = {{"magFilter", kLinear},
                         {"minFilter", kLinear},
                         {"wrapS", kClampToEdge},
                         {"wrapT", kClampToEdge}};
  gltf["textures"][0] = {{"source", 0}, {"sampler", 0}};
  Json& material = gltf["materials"][0];
  material["pbrMetallicRoughness"] = {{"baseColorTexture", {{"index", 0}}}, {"metallicFactor", 0}};
  material["extensions"][kUnlit] = Json::object();  // The photos have their light already.
  return gltf;
}

template <typename T>
std::string_view BytesIn(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

absl::Status WriteGlb(const TexturedMesh& mesh, std::string_view jpeg, const fs::path& path) {
  const Unwrapping& unwrapping = mesh.unwrapping;
  Bytes vertices(unwrapping.places.size() * sizeof(GlbVertex));
  ParallelFor(unwrapping.places.size(), [&](size_t i) {
    const uint32_t vertex = unwrapping.vertex_of[i];
    StoreBytes(
        vertices.data() + i * sizeof(GlbVertex),
        GlbVertex{mesh.shape.vertices[vertex], mesh.normals[vertex], TextureCoordinates(mesh, i)});
  });
  const std::string_view indices = BytesIn(unwrapping.faces);
  const std::string padding(-jpeg.size() % 4, '\0');
  const std::string head = GlbHead(JsonText(DescribeGlb(mesh, jpeg.size())),
                                   vertices.size() + indices.size() + jpeg.size() + padding.size());
  return WriteFileAtomically(path, {head, vertices.view(), indices, jpeg, padding});
}

}  // namespace

absl::Status WriteTexturedMesh(const TexturedMesh& mesh, const fs::path& folder) {
  constexpr int kQuality = 88;
  absl::StatusOr<std::string> jpeg;
  absl::Status first, second;
  ParallelInvoke([&] { jpeg = EncodeJpeg(mesh.texture, kQuality); },
                 [&] { first = WriteObj(mesh, folder); });
  RETURN_IF_ERROR(first);
  RETURN_IF_ERROR(jpeg.status());
  ParallelInvoke([&] { first = WriteGlb(mesh, *jpeg, folder / "mesh.glb"); },
                 [&] { second = WriteFileAtomically(folder / "mesh.jpg", {*jpeg}); });
  return first.ok() ? second : first;
}

absl::Status WriteStl(const Mesh& mesh, const fs::path& path) {
  constexpr size_t kTitleBytes = 80, kFaceBytes = 50;
  std::string head = "splatkiln";
  head.resize(kTitleBytes, ' ');
  AppendBytes<uint32_t>(head, mesh.faces.size());
  Bytes body(mesh.faces.size() * kFaceBytes);
  ParallelFor(mesh.faces.size(), [&](size_t f) {
    const Vec3d normal = Normalized(mesh.AreaOf(mesh.faces[f]).As<double>());
    char* next = StoreBytes(body.data() + f * kFaceBytes, normal.As<float>());
    for (const uint32_t vertex : mesh.faces[f]) next = StoreBytes(next, mesh.vertices[vertex]);
    StoreBytes(next, uint16_t{0});
  });
  return WriteFileAtomically(path, {head, body.view()});
}

absl::Status WriteColoredPly(const TexturedMesh& mesh, const fs::path& path) {
  constexpr size_t kVertexBytes = sizeof(Vec3f) + 3, kFaceBytes = 1 + sizeof(Face);
  const Mesh& shape = mesh.shape;
  const std::string head = absl::StrFormat(
      "ply\nformat binary_little_endian 1.0\nelement vertex %d\n"
      "property float x\nproperty float y\nproperty float z\n"
      "property uchar red\nproperty uchar green\nproperty uchar blue\n"
      "element face %d\nproperty list uchar int vertex_indices\nend_header\n",
      shape.vertices.size(), shape.faces.size());
  Bytes vertices(shape.vertices.size() * kVertexBytes), faces(shape.faces.size() * kFaceBytes);
  ParallelFor(shape.vertices.size(), [&](size_t i) {
    StoreBytes(StoreBytes(vertices.data() + i * kVertexBytes, shape.vertices[i]), mesh.colors[i]);
  });
  ParallelFor(shape.faces.size(), [&](size_t f) {
    StoreBytes(StoreBytes(faces.data() + f * kFaceBytes, uint8_t{3}), shape.faces[f]);
  });
  return WriteFileAtomically(path, {head, vertices.view(), faces.view()});
}

}  // namespace splatkiln::meshing
