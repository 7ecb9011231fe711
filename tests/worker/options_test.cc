// What follows from the options' declarations: the manual, the checks and the recipe.
#include <gmock/gmock.h>

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/files.h"
#include "core/example/example_scene.h"
#include "proto/job_options.h"
#include "tests/model/support.h"
#include "worker/job_recipe.h"

namespace splatkiln {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using Words = std::vector<std::string>;

std::string Quoted(const auto& words) { return "`" + absl::StrJoin(words, "`, `") + "`"; }

std::string ValuesCell(const v1::Flag& flag) {
  std::string range = absl::StrFormat("%.10g to %.10g", flag.min(), flag.max());
  if (!flag.choices().empty())
    return Quoted(flag.choices()) + (flag.has_max() ? ", or " + range : "");
  if (flag.has_max()) return range;
  return flag.has_min() ? absl::StrFormat("from %.10g", flag.min()) : "";
}

std::string UseCell(const v1::Flag& flag) {
  Words parts, commands;
  if (flag.only() == v1::Flag::PAPER) parts.emplace_back("`paper`");
  if (flag.only() == v1::Flag::FAST_AND_QUALITY) parts.emplace_back("`fast` and `quality`");
  for (const int command : flag.also())
    commands.push_back(absl::AsciiStrToLower(v1::Flag::Command_Name(command)));
  if (!commands.empty()) parts.push_back("also " + Quoted(commands));
  return absl::StrJoin(parts, "; ");
}

TEST(Options, TheManualHasEachAsItIsDeclared) {
  std::map<std::string, Words> listed;
  const std::string manual = Must(ReadWholeFile(DOCS "/job-options.md"));
  for (const absl::string_view line : absl::StrSplit(manual, '\n')) {
    if (!absl::StartsWith(line, "| `--")) continue;
    Words cells = absl::StrSplit(line, '|');
    for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
    for (const absl::string_view flag : absl::StrSplit(cells[1], ", "))
      listed[std::string(flag)] = {cells.at(2), cells.at(3)};
  }
  for (int i = 0; i < v1::JobOptions::descriptor()->field_count(); ++i) {
    const auto& field = *v1::JobOptions::descriptor()->field(i);
    const std::string flag = "`--" + absl::StrReplaceAll(field.name(), {{"_", "-"}}) + "`";
    EXPECT_EQ(listed[flag], (Words{ValuesCell(FlagOf(field)), UseCell(FlagOf(field))})) << flag;
    listed.erase(flag);
  }
  EXPECT_THAT(listed, testing::IsEmpty());
}

class ConfigTest : public FolderTest {
 protected:
  std::string ErrorOf(const std::string& text) {
    v1::JobOptions options;
    absl::Status status = ReadConfig(Put("config.json", text), &options);
    status.Update(ValidateJobOptions(options));
    return std::string(status.message());
  }
};

TEST_F(ConfigTest, ErrorsArePlain) {
  EXPECT_THAT(ErrorOf("{\n\"seed\": 1,}"),
              HasSubstr("config.json: this is not JSON in UTF-8: parse error at line 2"));
  EXPECT_THAT(ErrorOf(R"({"seed": "many"})"), EndsWith("config.json: seed must be a whole number"));
  EXPECT_THAT(ErrorOf(R"({"seed": {"a": 1}})"), EndsWith("seed must be a whole number"));
  EXPECT_THAT(ErrorOf(R"({"eval": [[1]]})"), EndsWith("eval must be true or false"));
  EXPECT_THAT(ErrorOf(R"({"sh-degree": 4})"), EndsWith("sh_degree is 4 but must be at most 3"));
  EXPECT_EQ(ErrorOf(R"({"blocks": 4})") + ErrorOf(R"({"blocks": "auto"})"), "");
  EXPECT_THAT(ErrorOf(R"({"blocks": "0"})"), EndsWith("blocks is 0 but must be at least 1"));
  EXPECT_THAT(ErrorOf(R"({"blocks": 2.5})"), EndsWith("must be auto or a whole number"));
  EXPECT_THAT(ErrorOf(R"({"no_clone": true})"), EndsWith("or use --preset paper."));
  EXPECT_THAT(ErrorOf(R"({"preset": "paper", "max_size": 1})"), EndsWith("fast or quality."));
}

TEST_F(ConfigTest, AResultsConfigGivesItsRecipeAgain) {
  const Scene scene = MakeExampleScene({.width = 16, .height = 12});
  for (const char* preset : {"fast", "quality", "paper"}) {
    v1::JobOptions options, again;
    options.set_preset(preset);
    options.set_feature_lr(0.125);
    const auto knobs_of = [&](const v1::JobOptions& given) {
      return ListKnobs(PresetOf(given), Must(MakeRecipe(PresetOf(given), scene, KnobsOf(given))));
    };
    const Knobs knobs = knobs_of(options);
    EXPECT_EQ(knobs.at("feature_lr"), 0.125);
    SetRecipe(knobs, &options);
    Must(ReadConfig(Put("config.json", FormatConfig(options)), &again));
    Must(ValidateJobOptions(again));
    EXPECT_EQ(knobs_of(again), knobs) << preset;
  }
}

}  // namespace
}  // namespace splatkiln
