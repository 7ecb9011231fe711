#include "worker/programs.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace splatkiln {
namespace {

constexpr std::array kPrograms = {"colmap", "ffmpeg"};

bool IsInstalled(const char* program) {
  const char* path = std::getenv("PATH");
  const std::vector<std::string> folders = absl::StrSplit(path ? path : "/bin:/usr/bin", ':');
  return std::ranges::any_of(folders, [&](const std::filesystem::path& folder) {
    return access((folder / program).c_str(), X_OK) == 0;
  });
}

}  // namespace

std::vector<std::string> InstalledPrograms() {
  std::vector<std::string> installed;
  std::ranges::copy_if(kPrograms, std::back_inserter(installed), IsInstalled);
  return installed;
}

std::string MissingProgram(const absl::Status& failure) {
  if (!absl::IsFailedPrecondition(failure)) return "";
  for (const char* program : kPrograms) {
    if (absl::StrContains(failure.message(), program) && !IsInstalled(program)) return program;
  }
  return "";
}

}  // namespace splatkiln
