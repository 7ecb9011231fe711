#include "core/cpu/train/refinement.h"

#include <algorithm>
#include <utility>

#include "common/parallel.h"

namespace splatkiln::cpu {
namespace {

// Where a Gaussian of the refined set comes from.
struct Origin {
  uint32_t index;
  Role role;
};

std::vector<Verdict> JudgeAll(const RefineRule& rule, const Parameters& parameters) {
  std::vector<Verdict> verdicts(parameters.size());
  ParallelFor(verdicts.size(), [&](size_t i) {
    verdicts[i] = Judge(rule, uint32_t(i), parameters.gaussians[i],
                        parameters.statistics.empty() ? Statistics{} : parameters.statistics[i]);
  });
  return verdicts;
}

// Clears the priority of the candidates for which the target leaves no room.
void LimitGrowth(int64_t target, std::vector<Verdict>& verdicts) {
  const int64_t room = Max<int64_t>(0, target - std::ranges::count_if(verdicts, &Verdict::keep));
  std::vector<std::pair<float, uint32_t>> ranking;
  for (uint32_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].priority > 0) ranking.emplace_back(-verdicts[i].priority, i);
  }
  if (room >= std::ssize(ranking)) return;
  std::nth_element(ranking.begin(), ranking.begin() + room, ranking.end());
  for (size_t i = room; i < ranking.size(); ++i) verdicts[ranking[i].second].priority = 0;
}

std::vector<Origin> PlanOrigins(const RefineRule& rule, const Parameters& parameters) {
  std::vector<Verdict> verdicts = JudgeAll(rule, parameters);
  LimitGrowth(rule.target, verdicts);
  std::vector<std::pair<uint64_t, uint32_t>> order;
  for (uint32_t i = 0; i < verdicts.size(); ++i) {
    if (verdicts[i].keep) order.emplace_back(MortonKey(parameters.gaussians[i].position), i);
  }
  std::ranges::sort(order);
  std::vector<Origin> origins;
  for (const auto& [key, i] : order) {
    if (verdicts[i].priority > 0) {
      origins.push_back({i, GrownRole(rule, parameters.gaussians[i], 0)});
      origins.push_back({i, GrownRole(rule, parameters.gaussians[i], 1)});
    } else {
      origins.push_back({i, Role::kKept});
    }
  }
  return origins;
}

template <typename T>
void Gather(const std::vector<Origin>& origins, Bundled<T>& values) {
  if (values.empty()) return;
  Bundled<T> gathered;
  gathered.Reset(origins.size());
  ParallelFor(origins.size(), [&](size_t i) { gathered.Set(i, values[origins[i].index]); });
  values = std::move(gathered);
}

}  // namespace

void RefineParameters(const RefineRule& rule, Parameters& parameters) {
  const std::vector<Origin> origins = PlanOrigins(rule, parameters);
  Gather(origins, parameters.gaussians);
  Gather(origins, parameters.higher_sh);
  Gather(origins, parameters.moments);
  Gather(origins, parameters.first_sh_moments);
  Gather(origins, parameters.second_sh_moments);
  Gather(origins, parameters.statistics);
  const bool trains = !parameters.moments.empty();
  ParallelFor(origins.size(), [&](size_t i) {
    const auto [index, role] = origins[i];
    Gaussian<float> gaussian = parameters.gaussians[i];
    Moments moments = trains ? parameters.moments[i] : Moments{};
    Refine(rule, index, role, gaussian, moments);
    parameters.gaussians.Set(i, gaussian);
    if (!trains) return;
    parameters.moments.Set(i, moments);
    parameters.statistics.Set(i, CarriedOver(rule, parameters.statistics[i]));
    if (role != Role::kKept && !parameters.first_sh_moments.empty()) {
      parameters.first_sh_moments.Set(i, {});
      parameters.second_sh_moments.Set(i, {});
    }
  });
}

}  // namespace splatkiln::cpu
