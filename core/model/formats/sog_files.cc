#include "core/model/formats/sog_files.h"

#include <archive.h>
#include <archive_entry.h>
#include <webp/decode.h>

#include <filesystem>
#include <memory>

#include "core/model/formats/codecs.h"

namespace splatkiln {

absl::StatusOr<Texture> DecodeWebp(std::string_view bytes, size_t needed) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  int width = 0, height = 0;
  if (WebPGetInfo(data, bytes.size(), &width, &height) == 0) return Damaged("an image is not WebP");
  const size_t count = static_cast<size_t>(width) * height;
  if (count < needed) return Damaged("an image is smaller than meta.json says");
  Texture texture{static_cast<size_t>(width), std::vector<Texel>(count)};
  if (WebPDecodeRGBAInto(data, bytes.size(), texture.texels[0].data(), count * sizeof(Texel),
                         4 * width) == nullptr) {
    return Damaged("an image is damaged or cut short");
  }
  return texture;
}

absl::StatusOr<std::string> Zip(const NamedFiles& files) {
  constexpr size_t kHeaderRoom = 1024;
  size_t size = kHeaderRoom;
  for (const auto& [name, content] : files) size += content.size() + kHeaderRoom;
  std::string bytes(size, '\0');
  const std::unique_ptr<archive, decltype(&archive_write_free)> zip(archive_write_new(),
                                                                    archive_write_free);
  bool ok = archive_write_set_format_zip(zip.get()) == ARCHIVE_OK &&
            archive_write_zip_set_compression_store(zip.get()) == ARCHIVE_OK &&
            archive_write_open_memory(zip.get(), bytes.data(), bytes.size(), &size) == ARCHIVE_OK;
  for (const auto& [name, content] : files) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, std::ssize(content));
    ok = ok && archive_write_header(zip.get(), entry) == ARCHIVE_OK &&
         archive_write_data(zip.get(), content.data(), content.size()) == std::ssize(content);
    archive_entry_free(entry);
  }
  if (!ok || archive_write_close(zip.get()) != ARCHIVE_OK) {
    return absl::ResourceExhaustedError("libarchive could not make the zip.");
  }
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<NamedFiles> Unzip(std::string_view bytes) {
  // WebP does not shrink in a zip, so only meta.json can be larger than it is in there.
  constexpr size_t kJsonRoom = size_t{1} << 24;
  size_t room = 2 * bytes.size() + kJsonRoom;
  const std::unique_ptr<archive, decltype(&archive_read_free)> zip(archive_read_new(),
                                                                   archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  absl::Status damaged = Damaged("the zip is damaged, cut short or not a .sog");
  if (archive_read_open_memory(zip.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) return damaged;
  NamedFiles files;
  archive_entry* entry = nullptr;
  while (true) {
    const int result = archive_read_next_header(zip.get(), &entry);
    if (result == ARCHIVE_EOF) return files;
    if (result < ARCHIVE_WARN) return damaged;
    if (archive_entry_pathname(entry) == nullptr) continue;
    const std::filesystem::path path = archive_entry_pathname(entry);
    if (path.extension() != ".json" && path.extension() != ".webp") continue;
    const auto size = static_cast<size_t>(archive_entry_size(entry));
    if (size > room) return damaged;
    room -= size;
    std::string& content = files[path.filename().string()];
    content.resize(size + 1);  // Reading past the end makes libarchive check the sum.
    if (archive_read_data(zip.get(), content.data(), size + 1) != archive_entry_size(entry)) {
      return damaged;
    }
    content.pop_back();
  }
}

}  // namespace splatkiln
