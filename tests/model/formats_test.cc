#include "core/model/formats/formats.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/model/formats/codecs.h"
#include "core/model/formats/gzip.h"
#include "core/model/formats/palette.h"
#include "core/model/formats/ply.h"
#include "core/model/formats/sog_codes.h"
#include "core/model/packing.h"
#include "tests/model/example_model.h"
#include "tests/model/support.h"

namespace splatkiln {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Formats : public FolderTest {
 protected:
  Model RoundTrip(const Model& model, const std::string& ending) {
    Must(WriteModel(model, Path("model" + ending), warnings_));
    return Must(ReadModel(Path("model" + ending), warnings_));
  }
  std::string Refusal(const std::string& name, const std::string& content) {
    return std::string(ReadModel(Put(name, content), warnings_).status().message());
  }
};

class EachFormat : public Formats, public testing::WithParamInterface<Precision> {
 protected:
  std::string ending_ = GetParam().ending;
};
INSTANTIATE_TEST_SUITE_P(All, EachFormat, testing::ValuesIn(Precisions()));

TEST_P(EachFormat, KeepsEveryDegreeAndCount) {
  for (const auto& [count, degree] : {std::pair{1, 3}, {256, 0}, {257, 1}, {300, 2}, {700, 3}}) {
    const Model model = ExampleModel(count, degree);
    ExpectSameGaussians(RoundTrip(model, ending_), model, GetParam());
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_P(EachFormat, KeepsTheOffsetAndFilterOrSaysSo) {
  Model model = ExampleModel(20, 1);
  model.offset = {4'100'000.125, -0.1, 7};
  model.antialiased = true;
  const Model read = RoundTrip(model, ending_);
  const std::string said = testing::PrintToString(warnings_);
  EXPECT_NE(Length(read.offset - model.offset) == 0, said.find("4100000.125") != said.npos);
  EXPECT_NE(read.antialiased, said.find("antialiased") != said.npos);
}

TEST_P(EachFormat, RefusesAFileThatIsCutShort) {
  RoundTrip(ExampleModel(300, 1), ending_);
  const std::string whole = Get("model" + ending_);
  for (const size_t size : {size_t{0}, size_t{3}, size_t{30}, whole.size() / 2 + 1}) {
    EXPECT_THAT(Refusal("cut" + ending_, whole.substr(0, size)), HasSubstr("cut" + ending_));
  }
}

TEST_P(EachFormat, GivesAnErrorOrAFiniteModelForDamagedBytes) {
  RoundTrip(ExampleModel(10, 1), ending_);
  const std::string whole = Get("model" + ending_);
  for (uint64_t trial = 0; trial < 100; ++trial) {
    std::string damaged = whole;
    damaged[Random(trial).Bits() % whole.size()] = static_cast<char>(Mix(trial));
    const absl::StatusOr<Model> model = ReadModel(Put("bad" + ending_, damaged), warnings_);
    if (model.ok()) {
      EXPECT_TRUE(std::isfinite(model->position[0].x));
    } else {
      EXPECT_THAT(std::string(model.status().message()), HasSubstr("bad" + ending_));
    }
  }
}

TEST_F(Formats, PlySuitsThePapersViewer) {
  Model model = ExampleModel(5, 3);
  model.antialiased = true;
  Must(WritePly(model, Path("a.ply")));
  const std::vector<std::string> parts = absl::StrSplit(Get("a.ply"), "end_header\n");
  const std::vector<std::string> lines = absl::StrSplit(parts[0], '\n');
  EXPECT_EQ(lines[2], "element vertex 5");
  ASSERT_EQ(parts[1].size(), 5 * 248);
  // That viewer goes by position, not by name.
  const auto at = [&](size_t i) { return LoadBytes<float>(&parts[1][4 * i]); };
  EXPECT_THAT((std::vector{at(0), at(3), at(6), at(9), at(24), at(54), at(55), at(58)}),
              ElementsAre(model.position[0].x, 0, model.sh[0].x, model.sh[1].x, model.sh[1].y,
                          model.opacity_logit[0], model.log_scale[0].x, model.rotation[0].w));
}

std::string Header(const std::string& format, const std::string& type, size_t count,
                   const std::string& names) {
  std::string header = absl::StrCat("ply\nformat ", format, " 1.0\ncomment antialiased 1\n",
                                    "element vertex ", count, "\n");
  for (const auto name : absl::StrSplit(names, ' ')) {
    absl::StrAppend(&header, "property ", type, " ", name, "\n");
  }
  return header + "element face 0\nproperty list uchar int vertex_indices\nend_header\n";
}
constexpr const char* kShuffled =
    "opacity rot_0 rot_1 rot_2 rot_3 extra z y x f_dc_0 f_dc_1 f_dc_2 scale_0 scale_1 scale_2";
constexpr const char* kRow = "2 1 0 0 0 9 3 2 1 0.5 0 0 -1 -2 -3\n";

TEST_F(Formats, ReadsPlyAsOtherToolsSaveIt) {
  const std::string text = Header("ascii", "float", 1, kShuffled) + kRow;
  std::string big_endian = Header("binary_big_endian", "float64", 1, kShuffled);
  for (const double value : {2., 1., 0., 0., 0., 9., 3., 2., 1., .5, 0., 0., -1., -2., -3.}) {
    std::string bytes;
    AppendBytes(bytes, value);
    big_endian.append(bytes.rbegin(), bytes.rend());
  }
  const std::string windows = "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
  for (const std::string& content : {text, windows, big_endian}) {
    const Model model = Must(ReadModel(Put("OTHER.PLY", content), warnings_));
    EXPECT_TRUE(model.antialiased);
    EXPECT_THAT((std::vector{model.position[0].x, model.position[0].z, model.opacity_logit[0],
                             model.sh[0].x, model.log_scale[0].z}),
                ElementsAre(1, 3, 2, 0.5, -3));
  }
}

TEST_F(Formats, ReadsEachToolsWordForAntialiasing) {
  for (const auto& [comment, on] : {std::pair{"postshot.anti_aliasing=1", true},
                                    {"postshot.anti_aliasing=0", false},
                                    {"splatrendermode: MIP", true},
                                    {"antialiased 1\ncomment SplatRenderMode: default", false}}) {
    const std::string header =
        absl::StrReplaceAll(Header("ascii", "float", 1, kShuffled), {{"antialiased 1", comment}});
    EXPECT_EQ(Must(ReadModel(Put("a.ply", header + kRow), warnings_)).antialiased, on) << comment;
  }
}

TEST_F(Formats, SogNamesAntialiasingAsViewersReadIt) {
  Model model = ExampleModel(5, 0);
  model.antialiased = true;
  RoundTrip(model, ".sog");
  EXPECT_THAT(Get("model.sog"), HasSubstr(R"("model":"antialiased")"));
}

TEST_F(Formats, ReadsPlainColorsOfAnyDepth) {
  const std::string names =
      absl::StrReplaceAll(kShuffled, {{"f_dc_0 f_dc_1 f_dc_2", "red green blue"}});
  for (const auto& [type, color] : {std::pair{"uchar", "255 51 0"},
                                    {"ushort", "65535 13107 0"},
                                    {"float", "1 0.2 0"},
                                    {"float", "255 51 0"}}) {
    const std::string row = absl::StrReplaceAll(kRow, {{"0.5 0 0", color}});
    const Model model =
        Must(ReadModel(Put("a.ply", Header("ascii", type, 1, names) + row), warnings_));
    EXPECT_LT(Length(BaseColor(model, 0) - Vec3f{1, 0.2, 0}), 1e-5) << type << color;
  }
}

TEST_F(Formats, ReadsPlyThatCloudCompareSavedAgain) {
  const Model model = ExampleModel(5, 2);
  Must(WritePly(model, Path("a.ply")));
  for (const std::string prefix : {"float scalar_", "float scalar_scal_"}) {
    const std::string saved =
        absl::StrReplaceAll(Get("a.ply"), {{"float f_", prefix + "f_"},
                                           {"float opacity", prefix + "opacity"},
                                           {"float scale", prefix + "scale"},
                                           {"float rot", prefix + "rot"}});
    ExpectSameGaussians(Must(ReadModel(Put("b.ply", saved), warnings_)), model,
                        PrecisionOf(".ply"));
  }
}

// What both files in fixtures/ were made from, with 0.25 and 1.44 as linear opacities or as logits.
std::string FixturesPly(const std::string& opacity) {
  return Header("ascii", "float", 2,
                "x y z f_dc_0 f_dc_1 f_dc_2 f_rest_0 f_rest_1 f_rest_2 f_rest_3 f_rest_4 f_rest_5 "
                "f_rest_6 f_rest_7 f_rest_8 " +
                    opacity + " scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3") +
         "1 2 3  .5 -.5 1  .25 0 0 0 -.25 0 0 0 .5  .25  -1 -2 -3  .5 .5 -.5 .5\n"
         "-1 .5 0  0 1 -1  0 .5 0 0 0 0 -.5 0 0  1.44  -2 -2 -1  .8 0 .6 0\n";
}

TEST_F(Formats, ReadsLinearOpacityAndSogVersion3) {
  const Model ply = Must(ReadModel(Put("a.ply", FixturesPly("opacity_linear")), warnings_));
  EXPECT_NEAR(Sigmoid(ply.opacity_logit[0]), 0.25, 1e-6);
  EXPECT_EQ(ply.log_scale[0].x, -1);
  // 1.2 times as wide, it hides as much as an opacity of 1.44 would.
  EXPECT_NEAR(Sigmoid(ply.opacity_logit[1]), 1, 1e-6);
  EXPECT_NEAR(ply.log_scale[1].x, -2 + std::log(1.2), 1e-6);
  const Model sog = Must(ReadModel(SPLATKILN_FIXTURES "/splat-transform-3.13.sog", warnings_));
  ExpectSameGaussians(sog, ply, PrecisionOf(".sog"));
  EXPECT_TRUE(sog.antialiased);
}

TEST_F(Formats, TheFirstReleasesSpzKeepsItsFrame) {
  ExpectSameGaussians(Must(ReadModel(SPLATKILN_FIXTURES "/release-0.1.spz", warnings_)),
                      Must(ReadModel(Put("a.ply", FixturesPly("opacity")), warnings_)),
                      PrecisionOf(".spz"));
}

TEST_F(Formats, SpzHeedsAxesThatItDeclares) {
  const Vec3f stored = RoundTrip(ExampleModel(1, 0), ".spz").position[0];
  const auto declaring = [&](uint32_t axes) {
    std::string raw(Must(Gunzip(Get("model.spz"), 16 + 20)).start.view());
    raw[14] = 2;
    for (const uint32_t word : {7U, 4U, 9U, 0xADBE0003U, 4U, axes}) AppendBytes(raw, word);
    return Must(Gzip(raw));
  };
  const Model y_up = Must(ReadModel(Put("a.spz", declaring(4)), warnings_));
  EXPECT_EQ(Length(y_up.position[0] - stored * Vec3f{1, -1, -1}), 0);
  EXPECT_THAT(Refusal("b.spz", declaring(8)), HasSubstr("left-handed"));
}

TEST_F(Formats, NoFlippedBitChangesAnSpz) {
  const Model model = RoundTrip(ExampleModel(40, 1), ".spz");
  const std::string whole = Get("model.spz");
  const Encoded good = Must(EncodePly(model));
  for (size_t bit = 0; bit < 8 * whole.size(); bit += 7) {
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    const absl::StatusOr<Model> read = DecodeSpz(damaged);
    ASSERT_TRUE(!read.ok() || Must(EncodePly(*read)).body.view() == good.body.view()) << bit;
  }
  EXPECT_FALSE(DecodeSpz(whole.substr(0, whole.size() - 4)).ok());
}

TEST_F(Formats, KeepsThePrecisionOfGeoreferencedDoubles) {
  const std::string row = absl::StrReplaceAll(kRow, {{"3 2 1", "3 2 4100000.015"}});
  const Model model = Must(ReadPly(Put("far.ply", Header("ascii", "double", 1, kShuffled) + row)));
  EXPECT_NEAR(model.offset.x + model.position[0].x, 4100000.015, 1e-6);
}

TEST_F(Formats, DropsNanButKeepsInfiniteOpacity) {
  Model model = ExampleModel(4, 1);
  model.sh[5].y = NAN;
  model.rotation[2] = {};
  model.opacity_logit[3] = INFINITY;
  const Model read = RoundTrip(model, ".ply");
  ASSERT_EQ(read.size(), 2);
  EXPECT_EQ(read.position[1].x, model.position[3].x);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("2 of 4")));
}

TEST_F(Formats, NamesWhatIsWrong) {
  EXPECT_THAT(Refusal("points.ply", Header("ascii", "float", 1, "x y z") + "1 2 3\n"),
              AllOf(HasSubstr("points.ply"), HasSubstr("point cloud")));
  EXPECT_THAT(Refusal("huge.ply", Header("binary_little_endian", "float", SIZE_MAX, kShuffled)),
              HasSubstr("ends before"));
  EXPECT_THAT(Refusal("comma.ply", Header("ascii", "float", 1, kShuffled) +
                                       absl::StrReplaceAll(kRow, {{".", ","}})),
              HasSubstr("'0,5' in row 1"));
  EXPECT_THAT(Refusal("notes.txt", "hello"), HasSubstr("not a model"));
  EXPECT_THAT(Refusal("a.ply.gz", Must(Gzip(std::string(99, 'p')))), HasSubstr("unpack it"));
  EXPECT_THAT(Refusal("meta.json", R"({"means": {}})"), HasSubstr("version 2"));
  EXPECT_THAT(WriteModel(ExampleModel(1, 0), Path("a.obj"), warnings_).ToString(),
              HasSubstr("End it in"));
}

TEST_F(Formats, SpzNeverWrapsAPosition) {
  Model model = ExampleModel(50, 0);
  model.position[7].x = 5000;
  EXPECT_NEAR(RoundTrip(model, ".spz").position[7].x, 5000, 1e-3);
  model.position[7].x = 5e7;
  EXPECT_THAT(WriteModel(model, Path("far.spz"), warnings_).ToString(), HasSubstr("Crop"));
}

TEST_F(Formats, SogSaysWhenPositionsTurnCoarse) {
  Model model = ExampleModel(50, 0);
  for (Vec3f& position : model.position) position = position * 2000;
  RoundTrip(model, ".sog");
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("detail is lost")));
}

TEST_F(Formats, SogKeepsTheColorsThatTheCamerasSee) {
  const Model model = ExampleModel(600, 3, 600);  // Too many patterns for the palette.
  const Camera camera = {100, 100, 100, 100, 50, 50, Mat3d::Identity(), {0, 0, 9}};
  const auto reds = [&](const Model& of) {
    std::vector<std::pair<float, float>> by_x;
    for (size_t i = 0; i < of.size(); ++i) {
      const auto basis = ShBasis(Normalized(of.position[i] - camera.Center().As<float>()));
      float red = 0;
      for (int k = 0; k < kMaxShCount; ++k) red += basis[k] * of.sh[i * kMaxShCount + k].x;
      by_x.emplace_back(of.position[i].x, red);
    }
    std::ranges::sort(by_x);
    return by_x;
  };
  const auto error = [&](const std::vector<NamedCamera>& cameras) {
    Must(WriteModel(model, Path("a.sog"), warnings_, cameras));
    const auto before = reds(model), after = reds(Must(ReadModel(Path("a.sog"), warnings_)));
    float sum = 0;
    for (size_t i = 0; i < before.size(); ++i) sum += std::abs(before[i].second - after[i].second);
    return sum;
  };
  EXPECT_LT(5 * error({{"a", camera}}), error({}));
}

TEST_F(Formats, GzipOfManyPiecesIsOneStream) {
  std::string bytes(3 << 20, 'a');
  for (size_t i = 0; i < bytes.size(); i += 97) bytes[i] = static_cast<char>(Mix(i));
  EXPECT_TRUE(OutputOf({"gzip", "-dc", Put("a.gz", Must(Gzip(bytes)))}) == bytes);
}

TEST(SogCodes, CoarseStepsErrByALittleAlsoAmongFewLargeGaussians) {
  Model model = ExampleModel(5000, 0);
  for (int i = 0; i < 20; ++i) {
    model.log_scale[i].x = float(i) / 10;
    model.opacity_logit[i] = -8;
  }
  SogCodes codes;
  const Tolerance loose = {std::vector<uint8_t>(model.size()),
                           std::vector<Stiffness>(model.size())};
  codes.CodeShapes(model, loose);
  codes.CodeColors(model, ConstantBand(model), loose);
  Model rounded = model;
  codes.Restore(rounded);
  for (int i = 0; i < 20; ++i) {
    EXPECT_NEAR(rounded.log_scale[i].x, model.log_scale[i].x, 0.55) << i;
    EXPECT_LT(rounded.opacity_logit[i], -5) << i;
  }
}

// Of the higher bands' red, with a palette of `size`.
double PaletteError(const Model& model, size_t size) {
  std::vector<PaletteRow> rows(model.size());
  for (size_t i = 0; i < rows.size(); ++i)
    std::memcpy(rows[i].data(), &model.sh[i * 16 + 1], 45 * sizeof(float));
  const Palette palette = BuildPalette({rows.data(), 45, std::vector<float>(rows.size(), 1)}, size);
  double squares = 0;
  for (size_t i = 0; i < model.size(); ++i) {
    for (size_t k = 0; k < 15; ++k) {
      squares += Square(palette.entries[palette.labels[i]][3 * k] - model.sh[i * 16 + 1 + k].x);
    }
  }
  return std::sqrt(squares / double(model.size() * 15));
}

// The patterns themselves deviate by 0.15.
constexpr float kPatternNoise = 0.004F;

TEST(Palette, FindsPatternsAcrossGroups) {
  EXPECT_LT(PaletteError(ExampleModel(8000, 3, 300, kPatternNoise), 1000), 3 * kPatternNoise);
}

TEST(Palette, FillsEveryGroupOfALargeOneAndNoMore) {
  EXPECT_LT(PaletteError(ExampleModel(30'000, 3, 300, kPatternNoise), 16'384), kPatternNoise);
}

}  // namespace
}  // namespace splatkiln
