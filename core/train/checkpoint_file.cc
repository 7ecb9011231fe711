#include "core/train/checkpoint_file.h"

#include <xxhash.h>

#include <cstring>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/atomic_file.h"
#include "common/bytes.h"
#include "common/mapped_file.h"
#include "common/status_macros.h"

namespace splatkiln {
namespace {

constexpr std::string_view kMagic("splatkiln ckpt\n\0", 16);
constexpr size_t kWord = sizeof(uint64_t);

uint64_t WordAt(std::string_view bytes, size_t offset) {
  return LoadBytes<uint64_t>(&bytes[offset]);
}

// Refers to what it is given, without copying the arrays.
class SectionWriter {
 public:
  SectionWriter() : parts_{kMagic} { AddWord(kCheckpointVersion); }

  template <typename T>
  void Value(const T& value) {
    Add(&value, sizeof value);
  }
  template <typename Container>
  void Array(const Container& values) {
    Add(values.data(), values.size() * sizeof(values[0]));
  }

  absl::Status Finish(const std::filesystem::path& path) {
    const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(),
                                                                        XXH3_freeState);
    XXH3_64bits_reset(hash.get());
    for (const std::string_view part : parts_) {
      XXH3_64bits_update(hash.get(), part.data(), part.size());
    }
    AddWord(XXH3_64bits_digest(hash.get()));
    return WriteFileAtomically(path, parts_);
  }

 private:
  void AddWord(uint64_t word) {
    parts_.emplace_back(reinterpret_cast<const char*>(&words_.emplace_back(word)), kWord);
  }
  void Add(const void* data, size_t size) {
    AddWord(size);
    if (size > 0) parts_.emplace_back(static_cast<const char*>(data), size);
  }

  std::deque<uint64_t> words_;
  std::vector<std::string_view> parts_;
};

class SectionReader {
 public:
  explicit SectionReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
  void Value(T& value) {
    const std::string_view section = Next();
    ok_ = ok_ && section.size() == sizeof value;
    if (ok_) std::memcpy(&value, section.data(), section.size());
  }
  template <typename Container>
  void Array(Container& values) {
    const std::string_view section = Next();
    ok_ = ok_ && section.size() % sizeof(values[0]) == 0;
    if (!ok_ || section.empty()) return;
    values.resize(section.size() / sizeof(values[0]));
    std::memcpy(static_cast<void*>(values.data()), section.data(), section.size());
  }

  void Skip() { Next(); }

  bool ok() const { return ok_; }

 private:
  std::string_view Next() {
    ok_ = ok_ && rest_.size() >= kWord && WordAt(rest_, 0) <= rest_.size() - kWord;
    if (!ok_) return {};
    const std::string_view section = rest_.substr(kWord, WordAt(rest_, 0));
    rest_.remove_prefix(kWord + section.size());
    return section;
  }

  std::string_view rest_;
  bool ok_ = true;
};

// The order of the sections, for writing and for reading.
void Transfer(auto& sections, auto& state, auto& knob_names, auto& knob_values) {
  sections.Value(state.step);
  sections.Array(knob_names);
  sections.Array(knob_values);
  for (auto* model : {&state.values, &state.first_moments, &state.second_moments}) {
    sections.Value(model->sh_degree);
    sections.Value(model->antialiased);
    sections.Value(model->offset);
    sections.Array(model->position);
    sections.Array(model->log_scale);
    sections.Array(model->rotation);
    sections.Array(model->opacity_logit);
    sections.Array(model->sh);
  }
}

// Those that version 2 added.
void TransferHistory(auto& sections, auto& checkpoint) {
  sections.Value(checkpoint.capture.unit);
  sections.Array(checkpoint.capture.views);
  sections.Array(checkpoint.calibration);
  sections.Value(checkpoint.seconds);
  sections.Array(checkpoint.tests);
}

bool HoldsGaussians(const Model& model, size_t count) {
  return model.sh_degree >= 0 && model.sh_degree <= kMaxShDegree && model.size() == count &&
         model.log_scale.size() == count && model.rotation.size() == count &&
         model.opacity_logit.size() == count && model.sh.size() == count * model.sh_count();
}

bool IsConsistent(const Checkpoint& state) {
  const size_t count = state.values.size();
  const size_t moments = state.first_moments.size() == 0 ? 0 : count;
  return state.step >= 0 && HoldsGaussians(state.values, count) &&
         HoldsGaussians(state.first_moments, moments) &&
         HoldsGaussians(state.second_moments, moments) &&
         (state.statistics.empty() || state.statistics.size() == count);
}

}  // namespace

absl::Status WriteCheckpoint(const CheckpointFile& checkpoint, const std::filesystem::path& path) {
  std::string names;
  std::vector<double> values;
  for (const auto& [name, value] : checkpoint.knobs) {
    absl::StrAppend(&names, name, "\n");
    values.push_back(value);
  }
  const uint64_t statistics_size = sizeof(Statistics);
  SectionWriter sections;
  Transfer(sections, checkpoint.state, names, values);
  sections.Value(statistics_size);
  sections.Array(checkpoint.state.statistics);
  TransferHistory(sections, checkpoint);
  sections.Array(checkpoint.state.looks);
  sections.Value(checkpoint.state.turns_may_lag);
  return sections.Finish(path);
}

absl::StatusOr<CheckpointFile> ReadCheckpoint(const std::filesystem::path& path) {
  const auto damaged = [&] {
    return absl::DataLossError(path.string() + ": the checkpoint is damaged");
  };
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  if (file.bytes().size() < kMagic.size() + 2 * kWord || !file.bytes().starts_with(kMagic)) {
    return damaged();
  }
  // Every version ends in this checksum, so damage is never taken for a newer format.
  const std::string_view body = file.bytes().substr(0, file.bytes().size() - kWord);
  if (XXH3_64bits(body.data(), body.size()) != WordAt(file.bytes(), body.size())) {
    return damaged();
  }
  const uint64_t version = WordAt(body, kMagic.size());
  if (version > kCheckpointVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), ": the checkpoint has format version ", version,
        ", and this release reads up to version ", kCheckpointVersion, ". Upgrade this worker."));
  }

  CheckpointFile checkpoint;
  std::string joined_names;
  std::vector<double> values;
  uint64_t statistics_size = 0;
  SectionReader sections(body.substr(kMagic.size() + kWord));
  Transfer(sections, checkpoint.state, joined_names, values);
  sections.Value(statistics_size);
  if (statistics_size == sizeof(Statistics)) {
    sections.Array(checkpoint.state.statistics);
  } else {
    // Another release gathered other statistics. They only span one round of growth.
    sections.Skip();
    checkpoint.state.statistics.resize(checkpoint.state.first_moments.size());
  }
  if (version >= 2) TransferHistory(sections, checkpoint);
  if (version >= 3) sections.Array(checkpoint.state.looks);
  if (version >= 4) sections.Value(checkpoint.state.turns_may_lag);
  const std::vector<std::string> names = absl::StrSplit(joined_names, '\n', absl::SkipEmpty());
  if (!sections.ok() || names.size() != values.size() || !IsConsistent(checkpoint.state)) {
    return damaged();
  }
  for (size_t i = 0; i < names.size(); ++i) checkpoint.knobs[names[i]] = values[i];
  return checkpoint;
}

}  // namespace splatkiln
