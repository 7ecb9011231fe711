// Binary glTF with KHR_gaussian_splatting.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/parallel.h"
#include "common/status_macros.h"
#include "core/math/srgb.h"
#include "core/model/edits.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/glb_container.h"
#include "core/model/json.h"
#include "core/model/packing.h"

namespace splatkiln {
namespace {

constexpr const char* kExtension = "KHR_gaussian_splatting";
constexpr int kTurnAxis = 2;  // From right-down-forward to glTF's left-up-forward.
constexpr int kInt8 = 5120, kUint8 = 5121, kInt16 = 5122, kUint16 = 5123, kFloat = 5126;
constexpr int kPointsMode = 0, kVertexTarget = 34962;

std::string Attribute(const char* name) { return absl::StrCat(kExtension, ":", name); }

std::string ShAttribute(size_t index) {
  const auto degree = static_cast<size_t>(std::sqrt(index));
  return absl::StrCat(Attribute("SH_DEGREE_"), degree, "_COEF_", index - degree * degree);
}

const char* TypeName(size_t width) {
  constexpr std::array kNames = {"SCALAR", "VEC2", "VEC3", "VEC4"};
  return kNames[width - 1];
}

// An attribute's values, whichever component type the file chose.
struct Accessor {
  const char* data;
  size_t count, stride;
  int type;

  float At(size_t row, size_t component) const {
    const char* start = data + row * stride;
    const auto normalized = [&]<typename T>(T top) {
      const auto code = static_cast<float>(LoadBytes<T>(start + component * sizeof(T)));
      return Max(code / static_cast<float>(top), -1.0F);
    };
    if (type == kFloat) return LoadBytes<float>(start + component * sizeof(float));
    if (type == kInt8) return normalized(int8_t{INT8_MAX});
    if (type == kUint8) return normalized(uint8_t{UINT8_MAX});
    return type == kInt16 ? normalized(int16_t{INT16_MAX}) : normalized(uint16_t{UINT16_MAX});
  }
  Vec3f Vector(size_t row) const { return {At(row, 0), At(row, 1), At(row, 2)}; }
};

absl::StatusOr<Accessor> FindAccessor(const Json& gltf, std::string_view binary,
                                      const Json& attributes, const std::string& name,
                                      size_t width) {
  const Json& accessor = gltf.at("accessors").at(attributes.at(name).get<size_t>());
  const Json& view = gltf.at("bufferViews").at(accessor.at("bufferView").get<size_t>());
  const int type = accessor.at("componentType");
  const bool normalized = accessor.value("normalized", false) && type >= kInt8 && type <= kUint16;
  if ((type != kFloat && !normalized) || accessor.contains("sparse") ||
      gltf.at("buffers").at(view.at("buffer").get<size_t>()).contains("uri")) {
    return absl::InvalidArgumentError(absl::StrCat(
        name,
        " is sparse, in another file, or neither float nor normalised. Export a plain .glb."));
  }
  const size_t small_bytes = type >= kInt16 ? 2 : 1;
  const size_t row_bytes = width * (type == kFloat ? sizeof(float) : small_bytes);
  const size_t stride = view.value("byteStride", row_bytes), count = accessor.at("count");
  for (const Json* part : {&view, &accessor}) {
    binary.remove_prefix(Min(binary.size(), part->value("byteOffset", size_t{0})));
  }
  if (accessor.at("type") != TypeName(width) || stride < row_bytes || binary.size() < row_bytes ||
      count - 1 > (binary.size() - row_bytes) / stride) {
    return Damaged(absl::StrCat(name, " does not fit the file's data"));
  }
  return Accessor{&binary.front(), count, stride, type};
}

absl::StatusOr<Model> ReadPrimitive(const Json& gltf, std::string_view binary,
                                    const Json& attributes) {
  Model model;
  while (model.sh_degree < kMaxShDegree && attributes.contains(ShAttribute(model.sh_count()))) {
    ++model.sh_degree;
  }
  std::vector<std::pair<std::string, size_t>> wanted = {{"POSITION", 3},
                                                        {Attribute("ROTATION"), 4},
                                                        {Attribute("SCALE"), 3},
                                                        {Attribute("OPACITY"), 1}};
  const size_t first_sh = wanted.size();
  for (size_t k = 0; k < model.sh_count(); ++k) wanted.emplace_back(ShAttribute(k), 3);
  std::vector<Accessor> found;
  for (const auto& [name, width] : wanted) {
    ASSIGN_OR_RETURN(found.emplace_back(), FindAccessor(gltf, binary, attributes, name, width));
    if (found.back().count != found[0].count) return Damaged("its attributes differ in length");
  }
  model.Resize(found[0].count);
  ParallelFor(model.size(), [&](size_t i) {
    const Vec3f axis = found[1].Vector(i);
    model.position[i] = found[0].Vector(i);
    model.rotation[i] = {found[1].At(i, 3), axis.x, axis.y, axis.z};
    model.log_scale[i] = Map(found[2].Vector(i), [](float scale) { return std::log(scale); });
    model.opacity_logit[i] = Logit(found[3].At(i, 0));
    for (size_t k = 0; k < model.sh_count(); ++k) {
      model.sh[i * model.sh_count() + k] = found[first_sh + k].Vector(i);
    }
  });
  return model;
}

absl::StatusOr<Similarity> NodeTransform(const Json& node) {
  Mat3d linear{};
  Vec3d translation = node.value("translation", Vec3d{});
  if (node.contains("matrix")) {
    const std::array<double, 16> m = node["matrix"];  // Column by column.
    linear = {{m[0], m[4], m[8]}, {m[1], m[5], m[9]}, {m[2], m[6], m[10]}};
    translation = {m[12], m[13], m[14]};
  } else {
    const auto [x, y, z, w] = node.value("rotation", std::array<double, 4>{0, 0, 0, 1});
    const Vec3d scale = node.value("scale", Vec3d{1, 1, 1});
    const Mat3d turn = RotationMatrix(Quatd{w, x, y, z});
    linear = {turn.x * scale, turn.y * scale, turn.z * scale};
  }
  const double scale = Length(linear.x);
  const Mat3d rotation = {linear.x * (1 / scale), linear.y * (1 / scale), linear.z * (1 / scale)};
  if (!IsRotation(rotation)) {
    return absl::InvalidArgumentError(
        "a node mirrors the Gaussians or scales them unevenly. Apply it before the export.");
  }
  return Similarity{RotationQuaternion(rotation), scale, translation};
}

// Applies the transforms of the node that shows `mesh` and of its ancestors.
absl::Status ApplyNodes(const Json& nodes, size_t mesh, Model& model) {
  std::vector<size_t> parent(nodes.size(), SIZE_MAX);
  size_t node = SIZE_MAX;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes.at(i).value("mesh", SIZE_MAX) == mesh) node = i;
    for (const size_t child : nodes.at(i).value("children", std::vector<size_t>())) {
      if (child < parent.size()) parent[child] = i;
    }
  }
  Similarity placement;
  // Each link is cut once followed, which ends a cycle.
  for (; node != SIZE_MAX; node = std::exchange(parent[node], SIZE_MAX)) {
    ASSIGN_OR_RETURN(const Similarity own, NodeTransform(nodes.at(node)));
    placement = placement.Then(own);
  }
  Transform(model, placement);
  return absl::OkStatus();
}

absl::StatusOr<Model> ReadGltf(const Json& gltf, std::string_view binary) {
  std::vector<std::pair<size_t, const Json*>> splats;
  const Json& meshes = gltf.at("meshes");
  for (size_t mesh = 0; mesh < meshes.size(); ++mesh) {
    for (const Json& primitive : meshes.at(mesh).at("primitives")) {
      const Json& attributes = primitive.at("attributes");
      if (attributes.contains(Attribute("SCALE"))) splats.emplace_back(mesh, &attributes);
    }
  }
  if (splats.size() != 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "it has %d primitives with %s, and one is needed. Export one model with a current tool: "
        "drafts of the extension differ.",
        splats.size(), Attribute("SCALE")));
  }
  ASSIGN_OR_RETURN(Model model, ReadPrimitive(gltf, binary, *splats[0].second));
  if (gltf.contains("nodes")) RETURN_IF_ERROR(ApplyNodes(gltf["nodes"], splats[0].first, model));
  HalfTurn(kTurnAxis).Apply(model);
  for (int axis = 0; axis < kTurnAxis; ++axis) model.offset[axis] *= -1;
  model.offset += gltf.value(Json::json_pointer("/asset/extras") / kOffsetKey, Vec3d{});
  model.antialiased = gltf.value(Json::json_pointer("/asset/extras/antialiased"), false);
  return model;
}

// For viewers without the extension, which draw points. glTF's vertex colours are in linear light.
std::array<uint16_t, 4> PointColor(const Model& model, size_t i) {
  const Vec3f light = Map(BaseColor(model, i), [](float srgb) { return float(SrgbToLight(srgb)); });
  return {ToWord(light.x), ToWord(light.y), ToWord(light.z),
          ToWord(Sigmoid(model.opacity_logit[i]))};
}

// Takes the next chunk's content off `rest`, as much as is there.
std::string_view TakeChunk(std::string_view& rest) {
  if (rest.size() < kGlbChunkHeaderBytes) return {};
  const std::string_view content =
      rest.substr(kGlbChunkHeaderBytes, LoadBytes<uint32_t>(&rest.front()));
  rest.remove_prefix(kGlbChunkHeaderBytes + content.size());
  return content;
}

}  // namespace

absl::StatusOr<Encoded> EncodeGlb(const Model& model) {
  Json views, accessors, attributes;
  size_t size = 0;
  const auto add = [&](const std::string& name, size_t width, int type = kFloat) {
    const size_t index = views.size();
    const size_t length =
        model.size() * width * (type == kFloat ? sizeof(float) : sizeof(uint16_t));
    attributes[name] = index;
    views.push_back(
        {{"buffer", 0}, {"byteOffset", size}, {"byteLength", length}, {"target", kVertexTarget}});
    accessors.push_back({{"bufferView", index},
                         {"componentType", type},
                         {"count", model.size()},
                         {"type", TypeName(width)}});
    return std::exchange(size, size + length);
  };
  const size_t positions = add("POSITION", 3), rotations = add(Attribute("ROTATION"), 4);
  const size_t scales = add(Attribute("SCALE"), 3), opacities = add(Attribute("OPACITY"), 1);
  std::vector<size_t> sh(model.sh_count());
  for (size_t k = 0; k < sh.size(); ++k) sh[k] = add(ShAttribute(k), 3);
  const size_t colors = add("COLOR_0", 4, kUint16);
  accessors.back()["normalized"] = true;

  const HalfTurn turn(kTurnAxis);
  Bounds bounds;
  for (const Vec3f position : model.position) bounds.Add(turn.Position(position));
  accessors[0]["min"] = bounds.low;
  accessors[0]["max"] = bounds.high;
  Json gltf = {{"buffers", {{{"byteLength", size}}}},
               {"bufferViews", views},
               {"accessors", accessors},
               {"extensionsUsed", {kExtension}},
               {"scene", 0}};
  gltf["asset"] = {{"version", "2.0"}, {"generator", "splatkiln"}};
  // As a node's translation, the offset would put the model where viewers' floats cannot draw it.
  gltf["asset"]["extras"] = {{kOffsetKey, model.offset}, {"antialiased", model.antialiased}};
  gltf["scenes"][0]["nodes"][0] = 0;
  gltf["nodes"][0]["mesh"] = 0;
  Json& primitive = gltf["meshes"][0]["primitives"][0];
  primitive = {{"attributes", attributes}, {"mode", kPointsMode}};
  primitive["extensions"][kExtension] = {{"kernel", "ellipse"},
                                         {"colorSpace", "srgb_rec709_display"}};
  std::string head = GlbHead(JsonText(gltf), size);
  if (head.size() + size > UINT32_MAX) {
    return absl::OutOfRangeError("a .glb holds at most 4 GiB. Lower the SH degree, or crop.");
  }
  Encoded file{std::move(head), Bytes(size), {}};
  ParallelFor(model.size(), [&](size_t i) {
    const auto store = [&](size_t start, const auto& value) {
      StoreBytes(file.body.data() + start + i * sizeof value, value);
    };
    const Quatf q = turn.Rotation(Normalized(model.rotation[i]));
    store(positions, turn.Position(model.position[i]));
    store(rotations, std::array{q.x, q.y, q.z, q.w});
    store(scales, Exp(model.log_scale[i]));
    store(opacities, Sigmoid(model.opacity_logit[i]));
    store(colors, PointColor(model, i));
    for (size_t k = 0; k < sh.size(); ++k) store(sh[k], turn.Sh(k, model.sh[i * sh.size() + k]));
  });
  return file;
}

absl::StatusOr<Model> DecodeGlb(std::string_view bytes) {
  bytes.remove_prefix(Min(kGlbHeaderBytes, bytes.size()));
  const std::string_view text = TakeChunk(bytes);
  const std::string_view binary = TakeChunk(bytes);
  return ReadJson(text, "its glTF", "Export the model again as a plain .glb.",
                  [&](const Json& gltf) { return ReadGltf(gltf, binary); });
}

}  // namespace splatkiln
