#include "core/results/viewer/page.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/html.h"
#include "common/status_macros.h"
#include "common/streamed_model.h"
#include "core/model/formats/codecs.h"
#include "core/model/json.h"
#include "core/model/subject/vantage.h"
#include "core/results/viewer/parts.h"

namespace splatkiln {
namespace {

constexpr size_t kMaxSogBytes = 380'000'000;  // As base64, about the longest string in Chrome.
constexpr size_t kSlack = 2000;               // For the first view.

}  // namespace

ViewerPage::Opening ViewerPage::OpeningOf(const Model& model, const Subject& subject) {
  if (subject.setting == Setting::kRoom) {
    const Camera camera = BestOfRoom(model, subject);
    return {camera.Center(), camera.Center() + camera.rotation.z * subject.radius, {}, 85};
  }
  const bool surrounded = subject.setting == Setting::kSurrounded;
  const Vec3d vantage = Vantage(subject);
  const Vec3d eye = surrounded ? vantage : FittingPlace(subject, vantage, {0.27, 0.27});
  constexpr double kAll = 100;  // JSON has no infinity.
  const auto [across, upwards] = surrounded ? OutlineSpan(subject, eye) : Span(subject, eye);
  return {eye, subject.center, {Min(across, kAll), Min(upwards, kAll)}, surrounded ? 55.0 : 20.0};
}

ViewerPage::ViewerPage(const Model& model, const Presentation& presentation)
    : title_(EscapeHtml(presentation.title)), offset_(model.offset) {
  const Subject subject = FindSubject(model, presentation.cameras, presentation.up);
  setting_ = subject.setting;
  opening_ = OpeningOf(model, subject);
  // The viewer's speeds suit metres, and the model's 16-bit positions are finest near the origin.
  constexpr double kNearest = 1.5, kFarthest = 12;
  const double distance = Length(opening_.eye - opening_.target);
  motion_ = subject.Upright().Then({.scale = Clamp(distance, kNearest, kFarthest) / distance});
}

std::string ViewerPage::Fill(const std::string& sog, const Similarity& to_shown,
                             Vec3d origin) const {
  // The viewer has y up, so it turns a model half round about z.
  const Similarity half_turn = {.rotation = {0, 0, 0, 1}};
  const auto in_viewer = [&](Vec3d p) { return half_turn.Apply(motion_.Apply(p) - origin); };
  const auto [rotation, scale, translation] = to_shown.Then(half_turn);
  const double shade = setting_ == Setting::kAlone ? 1 : 0;
  const Json json = {{"eye", in_viewer(opening_.eye)},
                     {"target", in_viewer(opening_.target)},
                     {"span", {opening_.span.x, opening_.span.y}},
                     {"leastFov", opening_.least_fov},
                     {"controls", setting_ == Setting::kRoom ? "fly" : "orbit"},
                     {"background", {shade, shade, shade}},
                     {"content", sog.empty() ? kLodMetaName : "model.sog"},
                     {"rotation", {rotation.x, rotation.y, rotation.z, rotation.w}},
                     {"scale", scale},
                     {"position", translation}};
  return absl::StrReplaceAll(PageTemplate(), {{"{{title}}", title_},
                                              {"{{sources}}", sog.empty() ? "'self' " : ""},
                                              {"{{opening}}", JsonText(json)},
                                              {"{{model}}", absl::Base64Escape(sog)}});
}

absl::StatusOr<std::string> ViewerPage::Holding(const std::string& sog, Vec3d offset) const {
  if (sog.size() <= kMaxSogBytes) return Fill(sog, {}, offset);
  return absl::OutOfRangeError(
      "the model is over 380 MB, too much for one page. Crop it, or export it as lod.");
}

std::string ViewerPage::Streaming() const {
  return Fill("", Similarity{.translation = offset_}.Then(motion_), {});
}

size_t ViewerPage::OwnBytes() { return PageTemplate().size() + kSlack; }

size_t ViewerPage::RoomForSog(size_t bytes) const {
  return Min((bytes - Min(bytes, OwnBytes() + title_.size())) / 4 * 3, kMaxSogBytes);
}

absl::StatusOr<std::string> MakeViewerPage(Model model, Presentation presentation,
                                           std::vector<std::string>& warnings) {
  const ViewerPage page(model, presentation);
  Transform(model, page.motion());
  Transform(presentation.cameras, page.motion());
  ASSIGN_OR_RETURN(const Encoded sog, EncodeSog(model, presentation.cameras));
  warnings.insert(warnings.end(), sog.warnings.begin(), sog.warnings.end());
  return page.Holding(sog.head, model.offset);
}

}  // namespace splatkiln
