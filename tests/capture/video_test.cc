// Frames from videos that FFmpeg makes of known pictures.
#include "absl/strings/str_cat.h"
#include "common/files.h"
#include "core/capture/sources/video_frames.h"
#include "core/capture/video/frame_picker.h"
#include "core/image/exif.h"
#include "core/image/photo_ops.h"
#include "tests/capture/support.h"

namespace splatkiln {
namespace {

using ::testing::ElementsAre;
using Words = std::vector<std::string>;

class VideoTest : public SceneTest {
 protected:
  VideoTest() { Write(kBarePhotos, {.width = 128, .height = 96, .photos = 4, .points = 0}); }

  fs::path Encode(const Words& arguments, const std::string& name = "a.mp4") const {
    Words command = {"ffmpeg",     "-y",
                     "-framerate", "5",
                     "-i",         project / "images/%03d.png",
                     "-sws_flags", "accurate_rnd+full_chroma_int",
                     "-crf",       "3",
                     "-preset",    "ultrafast"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    command.push_back("file:" + (scratch / name).string());
    RunProgram(command);
    return scratch / name;
  }
  Words Extract(const fs::path& video) const {
    fs::remove_all(frames);
    return Must(ExtractFrames(video, frames, {}));
  }
  Photo Frame(const fs::path& video) const {
    Extract(video);
    return ReadPhoto(frames / "000002.jpg");
  }
  Photo Truth() const { return ReadPhoto(project / "images/002.png"); }

  const fs::path frames = scratch / "frames";
};

TEST_F(VideoTest, EachViewGivesOneFrameNamedByItsIndex) {
  for (const char* name : {"100% -a:b.mp4", "a.mkv"}) {
    EXPECT_THAT(Extract(Encode({"-vf", "fps=25"}, name)),
                ElementsAre(HasSubstr("4 of the 20 frames")));
    for (int view = 0; const fs::path& frame : FolderEntries(frames)) {
      EXPECT_EQ(frame.filename().string().size(), 10);
      EXPECT_EQ(std::stoi(frame.stem()) / 5, view++);
    }
  }
}

TEST_F(VideoTest, PartsNameTheirFramesAsTheWholeDoes) {
  for (const char* name : {"a.mp4", "a.mkv"}) {
    // Each part ends within a view, which it shares with the next, and the clock starts late.
    const fs::path video =
        Encode({"-vf", "fps=25", "-g", "7", "-bf", "2", "-output_ts_offset", "3"}, name);
    fs::remove_all(frames);
    EXPECT_THAT(Must(ExtractFrames(video, frames, {}, /*part_bytes=*/1)),
                ElementsAre(HasSubstr("6 of the 20 frames")));
    for (const fs::path& frame : FolderEntries(frames)) {
      const std::string view = absl::StrCat("images/00", std::stoi(frame.stem()) / 5, ".png");
      EXPECT_GT(Psnr(ReadPhoto(frame), ReadPhoto(project / view)), 38) << frame;
    }
  }
}

TEST_F(VideoTest, EveryMatrixRangeAndLayoutGivesTheSameColors) {
  for (const auto& [matrix, tag, range, pixels] :
       std::vector<std::array<std::string, 4>>{{"bt601", "smpte170m", "tv", "yuv444p"},
                                               {"bt709", "bt709", "tv", "yuv444p"},
                                               {"bt709", "bt709", "pc", "yuv444p10le"},
                                               {"bt2020", "bt2020nc", "tv", "yuv422p10le"},
                                               {"bt709", "bt709", "pc", "yuv420p"}}) {
    const std::string filter =
        absl::StrCat("scale=out_color_matrix=", matrix, ":out_range=", range);
    const fs::path video =
        Encode({"-vf", filter, "-colorspace", tag, "-color_range", range, "-pix_fmt", pixels});
    EXPECT_GT(Psnr(Frame(video), Truth()), pixels.starts_with("yuv444") ? 41 : 34)
        << filter << pixels;
  }
  EXPECT_GT(Psnr(Frame(Encode({"-c:v", "png"}, "a.mov")), Truth()), 41);
}

TEST_F(VideoTest, HdrComesOutInOrdinaryColors) {
  for (const std::string curve : {"arib-std-b67", "smpte2084"}) {
    const fs::path video =
        Encode({"-vf",
                "format=gbrp,zscale=tin=iec61966-2-1:pin=bt709:rin=full:t=" + curve +
                    ":p=bt2020:m=2020_ncl:r=limited:npl=203,format=yuv444p10le",
                "-color_trc", curve, "-color_primaries", "bt2020", "-colorspace", "bt2020nc"});
    EXPECT_GT(Psnr(Frame(video), Truth()), 34) << curve;
  }
}

TEST_F(VideoTest, PixelsBecomeSquareAndFramesUpright) {
  EXPECT_GT(Psnr(Frame(Encode({"-vf", "scale=96:96,setsar=4/3"})), Truth()), 34);
  // As a phone held upright writes it, in the track's header.
  const fs::path video = Encode({"-vf", "transpose=cclock"});
  std::string bytes = ReadText(video);
  const size_t matrix = bytes.find("tkhd") + 44;
  bytes[matrix + 1] = bytes[matrix + 17] = 0;
  bytes[matrix + 5] = 1;
  bytes[matrix + 12] = bytes[matrix + 13] = '\xFF';
  WriteText(video, bytes);
  EXPECT_GT(Psnr(Frame(video), Truth()), 40);
}

TEST_F(VideoTest, AnInterlacedFrameShowsOneMoment) {
  // The two fields of frame 1 are photos 2 and 3.
  Extract(
      Encode({"-vf", "tinterlace=interleave_top,setfield=tff", "-flags", "+ildct+ilme"}, "a.mts"));
  EXPECT_GT(Psnr(ReadPhoto(frames / "000001.jpg"), Truth()), 28);
}

TEST_F(VideoTest, EachLensIsUsedUnlessTheyNeedStitching) {
  const fs::path video = Encode({"-map", "0", "-map", "0", "-map", "0", "-s:v:0", "64x48"});
  EXPECT_THAT(Extract(video), ElementsAre(HasSubstr("(lens1)"), HasSubstr("(lens2)")));
  EXPECT_GT(Psnr(ReadPhoto(frames / "lens2/000002.jpg"), Truth()), 40);
  EXPECT_THAT(ExtractFrames(Encode({"-map", "0", "-map", "0", "-s", "96x96"}), frames, {})
                  .status()
                  .ToString(),
              HasSubstr("360 camera"));
}

TEST_F(VideoTest, APanoramasFramesSaySo) {
  const fs::path video = Encode({"-s", "128x64"});
  // Google's spherical metadata, in place of the box that ends the file and within the track.
  std::string bytes = ReadText(video);
  bytes.erase(bytes.rfind("udta") - 4);
  const size_t box = bytes.size() + 4;
  bytes +=
      "sizeuuid\xFF\xCC\x82\x63\xF8\x55\x4A\x93\x88\x14\x58\x7A\x02\x52\x1F\xDD"
      "<GSpherical:Spherical>true<GSpherical:Stitched>true<GSpherical:StitchingSoftware>"
      "<GSpherical:ProjectionType>equirectangular";
  for (const size_t name : {box, bytes.rfind("trak"), bytes.rfind("moov")}) {
    const size_t size = bytes.size() - name + 4;
    bytes.replace(name - 4, 4, {0, 0, char(size >> 8), char(size)});
  }
  WriteText(video, bytes);
  Extract(video);
  EXPECT_TRUE(ReadExif(ReadText(frames / "000002.jpg")).is_panorama);
}

// The frames that are chosen from a slide over one wide picture, `lefts` pixels from its edge. Its
// lower half slides `nearness` times as fast.
std::vector<int> PickFromSlide(const std::vector<int>& lefts, int sharp_every,
                               double nearness = 1) {
  const ExampleOptions options = {.width = 400, .height = 120};
  static const Photo kSharp = TraceExampleView(options, ExampleCamera(options, 0)).photo;
  static const Photo kBlurred = ResizePhoto(ResizePhoto(kSharp, 250, 75), 400, 120);
  FramePicker picker(1100);
  std::vector<int> picked;
  int best = 0;
  for (int i = 0; i < std::ssize(lefts); ++i) {
    const Photo& wide = i % sharp_every == 0 ? kSharp : kBlurred;
    std::string grey;
    for (int y = 0; y < 120; ++y) {
      const int left = 80 + int(lefts[i] * (y < 60 ? 1 : nearness));
      for (int x = 0; x < 160; ++x) grey += char(wide.rgb[3 * (y * 400 + x + left)]);
    }
    const auto verdict = picker.Add(SummarizeFrame({160, 120}, grey.data()));
    if (verdict.use_best) picked.push_back(best);
    if (verdict.is_best) best = i;
  }
  if (picker.EndStretch()) picked.push_back(best);
  return picked;
}

std::vector<int> Steady(int frames, int pace) {
  std::vector<int> lefts(frames);
  for (int i = 0; i < frames; ++i) lefts[i] = pace * i;
  return lefts;
}

TEST(FramePicker, SpacesAPanByOverlapAndAWalkByParallax) {
  // A pan's stretch is an eighth of the width, or 21 pixels.
  EXPECT_EQ(PickFromSlide(Steady(28, 3), 1).size(), 4);
  EXPECT_GE(PickFromSlide(Steady(28, 1), 1, /*nearness=*/2).size(), 7);
  EXPECT_LE(PickFromSlide(Steady(28, 1), 1).size(), 3);
}

TEST(FramePicker, TakesTheSharpFramesAndOneOfAPause) {
  EXPECT_THAT(PickFromSlide(Steady(28, 3), 7), ElementsAre(0, 7, 14, 21));
  EXPECT_THAT(PickFromSlide({0, 1, 0, 1, 0, 1, 0, 0, 1, 0, 1, 0}, 11),
              ElementsAre(::testing::AnyOf(0, 11)));
}

}  // namespace
}  // namespace splatkiln
