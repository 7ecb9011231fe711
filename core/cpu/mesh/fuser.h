#pragma once

#include <memory>

#include "core/backend/fuser.h"

namespace splatkiln::cpu {

std::unique_ptr<Fuser> MakeFuser();

}  // namespace splatkiln::cpu
