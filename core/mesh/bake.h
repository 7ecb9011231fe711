#pragma once

#include "core/mesh/atlas.h"
#include "core/mesh/palette.h"

namespace splatkiln::meshing {

// Paints each chart, and on past its faces as far as a viewer's filter reads.
Photo BakeTexture(const Mesh& mesh, const Atlas& atlas, const Palette& palette);

}  // namespace splatkiln::meshing
