#include "core/capture/scene.h"

#include "common/status_macros.h"
#include "core/image/photo_ops.h"

namespace splatkiln {

absl::StatusOr<HeldPhoto> View::Pixels() const {
  if (!source) return HeldPhoto(HeldPhoto(), &photo);
  ASSIGN_OR_RETURN(Photo decoded, source->decode());
  return std::make_shared<const Photo>(std::move(decoded));
}

HeldPhoto View::PixelsOrBlur() const {
  absl::StatusOr<HeldPhoto> pixels = Pixels();
  if (pixels.ok()) return *std::move(pixels);
  return std::make_shared<const Photo>(ResizePhoto(photo, camera.width, camera.height));
}

size_t View::PixelBytes() const { return source ? source->bytes : ByteCount(photo); }

View ResizeView(const View& view, int width, int height) {
  return {view.name,
          view.camera.Resized(width, height),
          ResizePhoto(*view.PixelsOrBlur(), width, height),
          view.photo_id,
          view.turn,
          view.orientation};
}

}  // namespace splatkiln
