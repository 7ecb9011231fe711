#pragma once

#include <cstdint>
#include <filesystem>

namespace splatkiln {

// The most bytes that this process can use: the machine's memory, or the lowest limit of its
// control group (v1 or v2) and of those above it, as containers, systemd and Slurm set them.
// /proc and /sys are looked for in `root`.
uint64_t HostMemoryLimit(const std::filesystem::path& root = "/");

// From now on, HostMemoryLimit is no more than this.
void LimitHostMemory(uint64_t bytes);

}  // namespace splatkiln
