// Restates PixelBlend and PixelBlendBackward for a vector of pixels at a time.
//
// Owns:  a thread owns a tile, whose pixels stay in its first-level cache while the splats pass.
// Bound: vector arithmetic, and on the way back one mispredicted loop exit a pair.
#include "core/cpu/raster/blend_tile.h"

#include <algorithm>
#include <bit>

#include "core/cpu/raster/simd.h"

namespace splatkiln::cpu {
namespace {

constexpr int kBlockWidth = 4, kBlockHeight = kLanes / kBlockWidth;
constexpr int kBlockColumns = kTileSide / kBlockWidth, kBlockRows = kTileSide / kBlockHeight;
constexpr int kBlocks = kBlockColumns * kBlockRows;
constexpr int kLookAhead = 16;  // Entries, whose splats lie anywhere in memory.

class Tile {
 public:
  Tile(const TileTask& task, const Plane& image)
      : transmittance(reinterpret_cast<Floats*>(task.state.transmittance.data())),
        end(reinterpret_cast<Ints*>(task.state.end.data())),
        column(task.column),
        row(task.row),
        entries_(task.entries),
        splats_(task.splats),
        width_(image.width()),
        height_(image.height()) {
    for (int block = 0; block < kBlocks; ++block) {
      x[block] = ToFloats(ColumnsOf(block)) + 0.5F;
      y[block] = ToFloats(RowsOf(block)) + 0.5F;
    }
    if (task.photo.shift == nullptr) return;
    VisitPixels([&](unsigned block, unsigned lane, int pixel_x, int pixel_y) {
      const Vec2<float> shift = SampleShift(task.photo, width_, height_, pixel_x, pixel_y);
      x[block][lane] += shift.x;
      y[block][lane] += shift.y;
    });
  }

  int size() const { return int(entries_.size()); }
  const BinnedSplat& splat(int entry) const { return splats_[entries_[entry].gaussian]; }
  Ints InImage(int block) const { return (ColumnsOf(block) < width_) & (RowsOf(block) < height_); }

  // Calls visit(block, lane, x, y) for each of the tile's pixels that lies in the image.
  void VisitPixels(const auto& visit) const {
    const int left = column * kTileSide, top = row * kTileSide;
    const unsigned width = Min(kTileSide, width_ - left), height = Min(kTileSide, height_ - top);
    for (unsigned down = 0; down < height; ++down) {
      for (unsigned across = 0; across < width; ++across) {
        visit(down / kBlockHeight * kBlockColumns + across / kBlockWidth,
              down % kBlockHeight * kBlockWidth + across % kBlockWidth, int(left + across),
              int(top + down));
      }
    }
  }

  Floats x[kBlocks], y[kBlocks];  // Where each pixel is sampled.
  Floats* const transmittance;
  Ints* const end;
  const int column, row;

 private:
  Ints ColumnsOf(int block) const {
    return kLaneIndex % kBlockWidth + (block % kBlockColumns * kBlockWidth + column * kTileSide);
  }
  Ints RowsOf(int block) const {
    return kLaneIndex / kBlockWidth + (block / kBlockColumns * kBlockHeight + row * kTileSide);
  }

  const std::span<const TileEntry> entries_;
  const BinnedSplat* const splats_;
  const int width_, height_;
};

// Zero where the splat is too faint to count.
Floats AlphaAt(const Falloff<float>& falloff, Floats dx, Floats dy) {
  const Floats exponent =
      falloff.log2_opacity - Square(falloff.v_y * dy) - Square(falloff.u_x * dx + falloff.u_y * dy);
  return Least(Exp2From(kLog2MinAlpha, exponent), Broadcast(kMaxAlpha));
}

// Some entries in a row, and which of them reach each block.
struct Batch {
  static constexpr int kSize = 64;
  static constexpr int kVectors = kSize / kLanes;

  // Also fills `blocks`, for each entry.
  Batch(const Tile& tile, int first_entry, BlockSet open, BlockSet* blocks) : first(first_entry) {
    const int size = Min(kSize, tile.size() - first);
    Falloff<Floats> falloffs[kVectors];
    for (int i = 0; i < kSize; ++i) {
      __builtin_prefetch(&tile.splat(Min(first + kSize + i, tile.size() - 1)));
      splats[i] = &tile.splat(first + Min(i, size - 1));
      const Falloff<float>& from = splats[i]->falloff;
      Falloff<Floats>& to = falloffs[i / kLanes];
      const int lane = i % kLanes;
      to.mean.x[lane] = from.mean.x;
      to.mean.y[lane] = from.mean.y;
      to.u_x[lane] = from.u_x;
      to.u_y[lane] = from.u_y;
      to.v_y[lane] = from.v_y;
      to.log2_opacity[lane] = from.log2_opacity;
    }
    for (int start = 0; start < size; start += kLanes) {
      Ints halves[2] = {};  // Of each entry's BlockSet.
      FindReach(tile, falloffs[start / kLanes], [&](int block, Ints reaches) {
        members[block] |= uint64_t{LaneBits(reaches)} << start;
        halves[block / 32] |= reaches & int32_t(1U << block % 32);
      });
      for (int lane = 0; lane < Min(kLanes, size - start); ++lane) {
        blocks[first + start + lane] =
            open & (uint32_t(halves[0][lane]) | BlockSet(halves[1][lane]) << 32);
      }
    }
    for (uint64_t& some : members) some &= ~uint64_t{0} >> (kSize - size);
  }

  // Solves for where alpha crosses kMinAlpha along each row of pixels. A lane takes a splat.
  static void FindReach(const Tile& tile, const Falloff<Floats>& falloff, const auto& report) {
    const Floats pixels_per_u = 1 / falloff.u_x, slant = falloff.u_y * pixels_per_u;
    const Floats mean_x = falloff.mean.x - (float(tile.column * kTileSide) + 0.5F);
    const Floats mean_y = falloff.mean.y - (float(tile.row * kTileSide) + 0.5F);
    const Floats room = falloff.log2_opacity - float(kLog2MinAlpha);
#pragma GCC unroll 16
    for (int block_row = 0; block_row < kBlockRows; ++block_row) {
      Floats left = Broadcast(kTileSide), right = Broadcast(-1);
      for (int y = block_row * kBlockHeight; y < (block_row + 1) * kBlockHeight; ++y) {
        const Floats dy = float(y) - mean_y, middle = mean_x - slant * dy;
        // NaN where the row is missed, and then the second operand stays.
        const Floats reach = Sqrt(room - Square(falloff.v_y * dy)) * pixels_per_u;
        left = Least(middle - reach, left);
        right = Most(middle + reach, right);
      }
      for (int i = 0; i < kBlockColumns; ++i) {
        report(block_row * kBlockColumns + i,
               (left <= float((i + 1) * kBlockWidth - 1)) & (right >= float(i * kBlockWidth)));
      }
    }
  }

  int first;
  std::array<const BinnedSplat*, kSize> splats;
  std::array<uint64_t, kBlocks> members{};
};

// A block's pixels while splats are blended into them.
template <int Channels>
struct BlockBlend {
  Floats sums[Channels];  // Colour, then depth if there are four.
  // The transmittance if no pixel ever stopped. It only falls, so it also tells which have.
  Floats unstopped;
};

// Blends a batch into one block, which stays in registers. Returns whether any pixel is still open.
template <int Channels>
bool BlendBlock(const Batch& batch, int block, Tile& tile, BlockBlend<Channels>& state) {
  constexpr float kFloor = 1e-20F;  // Keeps clear of subnormal floats, which are slow.
  const Floats x = tile.x[block], y = tile.y[block];
  auto [sums, unstopped] = state;
  Floats transmittance = tile.transmittance[block];
  Ints end = tile.end[block];
  for (uint64_t left = batch.members[block]; left != 0; left &= left - 1) {
    const int member = std::countr_zero(left);
    const BinnedSplat& splat = *batch.splats[member];
    const Floats alpha = AlphaAt(splat.falloff, x - splat.falloff.mean.x, y - splat.falloff.mean.y);
    const Floats share = alpha * unstopped;
    unstopped = unstopped * (1 - alpha) + kFloor;
    const auto open = unstopped >= float(kMinTransmittance);
    const Floats weight = open ? share : 0;
    transmittance = open ? unstopped : transmittance;
    end = open ? batch.first + member + 1 : end;
    const float values[] = {splat.color.x, splat.color.y, splat.color.z, splat.depth};
    for (int c = 0; c < Channels; ++c) sums[c] += weight * values[c];
  }
  for (int c = 0; c < Channels; ++c) state.sums[c] = sums[c];
  state.unstopped = unstopped;
  tile.transmittance[block] = transmittance;
  tile.end[block] = end;
  return LaneBits(unstopped >= float(kMinTransmittance)) != 0;
}

template <int Channels>
void BlendChannels(const TileTask& task, BlendedImage& image) {
  Tile tile(task, image.color[0]);
  BlockBlend<Channels> blends[kBlocks];
  BlockSet open = 0;
  for (int block = 0; block < kBlocks; ++block) {
    blends[block] = {{}, tile.InImage(block) ? Broadcast(1) : 0};
    tile.transmittance[block] = Broadcast(1);
    tile.end[block] = Ints{};
    if (LaneBits(tile.InImage(block)) != 0) open |= BlockSet{1} << block;
  }
  int first = 0;
  for (; first < tile.size() && open != 0; first += Batch::kSize) {
    const Batch batch(tile, first, open, task.blocks);
    for (BlockSet left = open; left != 0; left &= left - 1) {
      const int block = std::countr_zero(left);
      if (!BlendBlock(batch, block, tile, blends[block])) open &= ~(BlockSet{1} << block);
    }
  }
  task.state.entries_used = Min(first, tile.size());

  tile.VisitPixels([&](unsigned block, unsigned lane, int x, int y) {
    const float transmittance = tile.transmittance[block][lane];
    for (int c = 0; c < 3; ++c)
      image.color[c][y][x] = blends[block].sums[c][lane] + task.background[c] * transmittance;
    if constexpr (Channels > 3) {
      image.alpha[y][x] = 1 - transmittance;
      image.depth[y][x] = transmittance < 1 ? blends[block].sums[3][lane] / (1 - transmittance) : 0;
    }
  });
}

// The members of PixelBlendBackward that BlendedTile lacks.
struct BackwardBlock {
  Floats d_color[3], behind;
};

void RemoveSplat(const BinnedSplat& splat, int entry, BlockSet blocks, Tile& tile,
                 BackwardBlock* backward, PairGradient& gradient) {
  const Falloff<float> falloff = splat.falloff;
  const Vec3f color = splat.color;
  SplatGradient<Floats> sum{};
  do {
    const int block = std::countr_zero(blocks);
    auto& [d_color, behind] = backward[block];
    const Floats dx = tile.x[block] - falloff.mean.x, dy = tile.y[block] - falloff.mean.y;
    const Floats alpha = tile.end[block] > entry ? AlphaAt(falloff, dx, dy) : 0;
    const Floats weight = alpha * (tile.transmittance[block] /= 1 - alpha);
    const Floats contrast =
        d_color[0] * color.x - behind + d_color[1] * color.y + d_color[2] * color.z;
    behind += alpha * contrast;
    const Floats q = weight * contrast;
    AddMoments(q, Vec2<Floats>{dx, dy}, sum);
    sum.color += Vec3<Floats>{d_color[0], d_color[1], d_color[2]} * weight;
    sum.weight += weight;
    sum.q_magnitude += Abs(q);
  } while ((blocks &= blocks - 1) != 0);
  const Floats sums[] = {sum.q,       sum.q_d.x,   sum.q_d.y,       sum.q_dd.xx,
                         sum.q_dd.xy, sum.q_dd.yy, sum.color.x,     sum.color.y,
                         sum.color.z, sum.weight,  sum.q_magnitude, Floats{}};
  StoreSumsOfLanes(sums, gradient.data());
}

// Both are flattened, and so leave no inline function behind that the linker could hand to code for
// a plainer processor.
[[gnu::flatten]] void BlendTile(const TileTask& task, bool depth_and_alpha, BlendedImage& image) {
  if (depth_and_alpha) {
    BlendChannels<4>(task, image);
  } else {
    BlendChannels<3>(task, image);
  }
}

[[gnu::flatten]] void UnblendTile(const TileTask& task, const ColorPlanes& d_pixels,
                                  PairGradient* gradients, uint8_t* blended) {
  if (task.state.entries_used == 0) return;
  Tile tile(task, d_pixels[0]);
  BackwardBlock backward[kBlocks]{};
  tile.VisitPixels([&](unsigned block, unsigned lane, int x, int y) {
    for (int c = 0; c < 3; ++c) backward[block].d_color[c][lane] = d_pixels[c][y][x];
  });
  for (BackwardBlock& block : backward) {
    for (int c = 0; c < 3; ++c) block.behind += block.d_color[c] * task.background[c];
  }
  const auto pair_of = [&](int entry) { return tile.splat(entry).PairAt(tile.column, tile.row); };
  const BlockSet* const blocks = task.blocks;
  for (int entry = task.state.entries_used - 1; entry >= 0; --entry) {
    __builtin_prefetch(&tile.splat(Max(entry - kLookAhead, 0)));
    const PairGradient& later = gradients[pair_of(Max(entry - kLookAhead / 2, 0))];
    __builtin_prefetch(&later.front(), 1);
    __builtin_prefetch(&later.back(), 1);
    if (blocks[entry] == 0) continue;
    const uint32_t pair = pair_of(entry);
    blended[pair] = 1;
    RemoveSplat(tile.splat(entry), entry, blocks[entry], tile, backward, gradients[pair]);
  }
}

}  // namespace

const TileKernels TILE_KERNELS = {BlendTile, UnblendTile};

}  // namespace splatkiln::cpu
