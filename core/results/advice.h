// What a report's figures mean for the user. The thresholds are rules of thumb.
#pragma once

#include <string>
#include <vector>

#include "core/results/report.h"

namespace splatkiln {

struct Verdict {
  const char* grade;  // "good", "fair" or "poor".
  std::string sentence;
};

Verdict Judge(const Report& report);
std::vector<std::string> Advise(const Report& report);

}  // namespace splatkiln
