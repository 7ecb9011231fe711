// The files that a page is made of, built into the program.
#pragma once

#include <string>

namespace splatkiln {

// page.html with its scripts, styles and licences in place. {{title}}, {{sources}}, {{opening}}
// and {{model}} are left to fill.
std::string PageTemplate();

}  // namespace splatkiln
