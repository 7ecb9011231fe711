// How a recipe's effort is spread over the stages of training in blocks. Each stage has knobs for
// MakeRecipe, from those that the user set and the recipe for training the whole at once.
#pragma once

#include <cstdint>

#include "core/blocks/partition.h"
#include "core/recipe/recipe.h"

namespace splatkiln {

inline constexpr int kMostBlocks = 256;
// Blocks tend to keep more Gaussians than their shares, by up to about this factor.
inline constexpr double kMostExcessOfBlocks = 1.2;

// The fewest blocks that a device with room for so many Gaussians can train. 1 if the whole model
// fits, or so nearly that a cap costs next to nothing.
int BlocksNeeded(const Recipe& whole, int64_t room);

Knobs CoarseKnobs(const Knobs& given, const Recipe& whole, int64_t room);
Model CoarseSeeds(Model seeds, const Recipe& whole, int64_t room);

// `views` is the number that the whole has.
int BlockSteps(const Recipe& whole, size_t views, const Block& block);
Knobs BlockKnobs(const Knobs& given, const Recipe& whole, size_t views, const Block& block);
// Those of the `seeds` that the block starts from. `scene` has only the block's views.
Model BlockSeeds(Model seeds, const Recipe& whole, const Block& block, const Scene& scene);

// A short run without growth, in which the merged blocks settle against one another.
Knobs MendKnobs(const Knobs& given, const Recipe& whole, size_t views,
                const std::vector<Block>& blocks, size_t gaussians);

}  // namespace splatkiln
