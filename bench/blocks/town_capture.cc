// Writes an aerial survey of the generated town, of any size, with its true poses.
#include "common/program/flags.h"
#include "tests/blocks/posed_survey.h"

int main(int argc, char** argv) {
  std::string folder;
  int photos = 1000, width = 640;
  double enlargement = 1;
  const splatkiln::Command command("town_capture", "Writes a posed survey of a generated town");
  command.Add({.names = "FOLDER", .help = "A new folder", .required = true}, &folder);
  command.Add({"--photos", "How many"}, &photos, 3);
  command.Add({"--width", "Of each, in pixels"}, &width, 16);
  command.Add({"--enlarge", "By this factor afterwards, which is faster than tracing more"},
              &enlargement);
  command.OnRun(
      [&] { return splatkiln::posing::WritePosedSurvey(photos, width, folder, enlargement); });
  return command.Main(argc, argv);
}
