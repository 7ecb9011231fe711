find_package(LibArchive REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(model_codecs REQUIRED IMPORTED_TARGET libwebp libzstd)

splatkiln_library(model
  SOURCES bytes.cc cameras.cc compressed_ply.cc convert.cc edits.cc formats.cc glb.cc gzip.cc
          layout.cc mapped_file.cc palette.cc paper_folder.cc parallel.cc ply.cc ply_file.cc
          ply_layout.cc sightings.cc sog.cc sog_files.cc splat.cc spz.cc
  PUBLIC splatkiln_common splatkiln_math
  PRIVATE LibArchive::LibArchive nlohmann_json::nlohmann_json PkgConfig::model_codecs TBB::tbb
          ZLIB::ZLIB)
