// Pictures that show how a mesh came out.
#pragma once

#include <string>
#include <utility>

#include "core/mesh/mesh.h"
#include "core/model/subject/subject.h"

namespace splatkiln::meshing {

// With their captions: shaded and textured, first as the photos saw it and then from above.
std::vector<std::pair<std::string, Photo>> DrawPortraits(const TexturedMesh& mesh,
                                                         const Model& model,
                                                         const Subject& subject);

// Those pictures, two to a row.
Photo ContactSheet(const std::vector<std::pair<std::string, Photo>>& portraits);

}  // namespace splatkiln::meshing
