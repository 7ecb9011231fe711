#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/input_limits.h"
#include "common/status_macros.h"
#include "core/capture/field_reader.h"
#include "core/capture/readers/conventions.h"
#include "core/capture/readers/other_tools.h"

namespace splatkiln {
namespace {

absl::Status Faulty(pugi::xml_node node, const std::string& cause) {
  return absl::InvalidArgumentError(absl::StrFormat("%s %s: %s. Export the cameras again.",
                                                    node.name(),
                                                    Quote(node.attribute("label").value()), cause));
}

// The numbers in one child of `parent`, or `usual` if there is no such child. Not finite if there
// are not as many as that.
std::vector<double> Numbers(pugi::xml_node parent, const char* child, std::vector<double> usual) {
  if (parent.child(child).empty()) return usual;
  const std::vector<std::string> words =
      absl::StrSplit(parent.child_value(child), absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  for (size_t i = 0; i < usual.size(); ++i) {
    if (words.size() != usual.size() || !ParseNumber(words[i], usual[i])) usual[i] = NAN;
  }
  return usual;
}

struct Motion {
  Mat3d turn;
  Vec3d shift;
};

Motion MotionOf(pugi::xml_node parent, const char* shift) {
  const std::vector<double> r = Numbers(parent, "rotation", {1, 0, 0, 0, 1, 0, 0, 0, 1});
  const std::vector<double> t = Numbers(parent, shift, {0, 0, 0});
  return {{{r[0], r[1], r[2]}, {r[3], r[4], r[5]}, {r[6], r[7], r[8]}}, {t[0], t[1], t[2]}};
}

absl::StatusOr<Lens> ReadLens(pugi::xml_node sensor, std::vector<std::string>& warnings) {
  const std::string type = sensor.attribute("type").as_string("frame");
  const double width = sensor.child("resolution").attribute("width").as_double();
  const double height = sensor.child("resolution").attribute("height").as_double();
  if (type == "spherical") {
    return Lens::Make(*FindColmapLensModel("EQUIRECTANGULAR"), width, height, {width, height});
  }
  if (type != "frame" && type != "fisheye" && type != "equidistant_fisheye") {
    return absl::InvalidArgumentError("its type is " + Quote(type) +
                                      ", and not frame, fisheye or spherical");
  }
  pugi::xml_node calibration = sensor.find_child_by_attribute("calibration", "class", "adjusted");
  if (calibration.empty()) calibration = sensor.child("calibration");
  if (calibration.child("f").empty()) return absl::InvalidArgumentError("its calibration has no f");
  const auto term = [&](const char* name) { return Numbers(calibration, name, {0})[0]; };
  if (const double shift = std::abs(term("b2") / term("f")) * height / 2; shift > 1) {
    warnings.push_back(
        absl::StrFormat("A lens has a skew (b2) of up to %.0f pixels, which is not modelled. "
                        "Optimise the cameras without it.",
                        shift));
  }
  // Its two tangential terms are in the opposite order to OpenCV's.
  return Lens::Make(
      type == "frame" ? kBrownLens : kBrownFisheye, width, height,
      {term("f") + term("b1"), term("f"), width / 2 + term("cx"), height / 2 + term("cy"),
       term("k1"), term("k2"), term("k3"), term("k4"), term("p2"), term("p1")});
}

// Of a rig's cameras, only the master has a transform. The others' sensors say where they are from
// it.
struct AlignedCamera {
  pugi::xml_node own, master;
};

struct Component {
  pugi::xml_node chunk;
  std::string id;
  std::vector<AlignedCamera> cameras;
};

// The aligned cameras, in sets that each have a frame of their own.
std::vector<Component> FindComponents(pugi::xml_node document) {
  std::vector<Component> components;
  for (const pugi::xml_node chunk : document.children("chunk")) {
    const pugi::xpath_node_set all = chunk.select_nodes("cameras/camera | cameras/group/camera");
    std::map<std::string, pugi::xml_node> masters;
    for (const pugi::xpath_node& found : all) {
      if (const pugi::xml_attribute id = found.node().attribute("id"))
        masters[id.value()] = found.node();
    }
    std::map<std::string, std::vector<AlignedCamera>> by_id;
    for (const pugi::xpath_node& found : all) {
      const pugi::xml_node own = found.node();
      const pugi::xml_node master =
          own.child("transform").empty() ? masters[own.attribute("master_id").value()] : own;
      if (master.child("transform").empty() || !own.attribute("enabled").as_bool(true)) continue;
      by_id[master.attribute("component_id").value()].push_back({own, master});
    }
    for (auto& [id, cameras] : by_id) components.push_back({chunk, id, std::move(cameras)});
  }
  return components;
}

absl::Status ReadCameras(const Component& component, Capture& capture) {
  pugi::xml_node to_world = component.chunk.child("components")
                                .find_child_by_attribute("component", "id", component.id.c_str())
                                .child("transform");
  if (to_world.empty()) to_world = component.chunk.child("transform");
  const Motion world = MotionOf(to_world, "translation");
  const double scale = Numbers(to_world, "scale", {1})[0];

  std::map<std::string, pugi::xml_node> sensors;
  for (const pugi::xml_node sensor : component.chunk.child("sensors").children("sensor")) {
    sensors[sensor.attribute("id").value()] = sensor;
  }
  std::map<pugi::xml_node, Lens> lenses;
  for (const auto& [camera, master] : component.cameras) {
    const pugi::xml_node sensor = sensors[camera.attribute("sensor_id").value()];
    if (sensor.empty()) return Faulty(camera, "its sensor is missing");
    if (!lenses.contains(sensor)) {
      const absl::StatusOr<Lens> lens = ReadLens(sensor, capture.warnings);
      if (!lens.ok()) return Faulty(sensor, std::string(lens.status().message()));
      lenses[sensor] = *lens;
    }
    PosedPhoto photo{.name = camera.attribute("label").value()};
    if (photo.name.empty()) return Faulty(camera, "its label, which names the photo, is missing");
    if (camera != master && photo.name == master.attribute("label").value()) {
      return absl::InvalidArgumentError(
          "the cameras of a rig share the label " + Quote(photo.name) +
          ", so their photos cannot be told apart. Export the cameras in COLMAP's format.");
    }
    const std::vector<double> m = Numbers(master, "transform", std::vector<double>(16));
    const Mat3d axes = {{m[0], m[1], m[2]}, {m[4], m[5], m[6]}, {m[8], m[9], m[10]}};
    const Motion in_rig = MotionOf(camera == master ? pugi::xml_node() : sensor, "location");
    const Vec3d center = Vec3d{m[3], m[7], m[11]} + axes * in_rig.shift;
    if (!SetPose(world.turn * axes * in_rig.turn, world.turn * center * scale + world.shift,
                 photo)) {
      return Faulty(camera, "its transform, or its chunk's, is not a rotation and a position");
    }
    capture.Add(std::move(photo), lenses[sensor], {});
  }
  return absl::OkStatus();
}

}  // namespace

bool IsMetashapeXml(std::string_view text) {
  std::string start(text.substr(0, 4096));
  std::erase(start, '\0');  // It may be UTF-16.
  return start.find("<chunk") != std::string::npos && start.find("<sensors") != std::string::npos;
}

absl::StatusOr<Capture> ParseMetashapeXml(std::string_view text, bool& is_local) {
  if (text.size() > kMaxJsonBytes) {
    return absl::InvalidArgumentError(
        absl::StrFormat("it is past the limit of %d MB. Export the cameras without tie points.",
                        kMaxJsonBytes / 1'000'000));
  }
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_buffer(text.data(), text.size());
      !result) {
    return absl::InvalidArgumentError(
        absl::StrFormat("this is not whole XML (byte %d: %s). Export the cameras again.",
                        result.offset, result.description()));
  }
  Capture capture{"Metashape"};
  const std::vector<Component> components = FindComponents(document.document_element());
  if (components.empty()) {
    return absl::InvalidArgumentError(
        "no camera is both aligned and enabled. See to that in Metashape, and export them again.");
  }
  const Component& largest = *std::ranges::max_element(
      components, {}, [](const Component& component) { return component.cameras.size(); });
  if (largest.cameras.size() > kMaxPhotos) {
    return absl::InvalidArgumentError(
        absl::StrFormat("it has %d cameras, and the limit is %d. Split the capture.",
                        largest.cameras.size(), kMaxPhotos));
  }
  if (components.size() > 1) {
    capture.warnings.push_back(
        absl::StrFormat("The cameras are in %d unconnected components. Only the largest is used.",
                        components.size()));
  }
  const std::string_view reference = largest.chunk.child_value("reference");
  is_local = reference.empty() || reference.starts_with("LOCAL_CS");
  RETURN_IF_ERROR(ReadCameras(largest, capture));
  return capture;
}

}  // namespace splatkiln
