find_package(ZLIB REQUIRED)
pkg_check_modules(model_codecs REQUIRED IMPORTED_TARGET libwebp libzstd)
splatkiln_folder(
  INCLUDES core/model/subject
  PRIVATE LibArchive::LibArchive nlohmann_json::nlohmann_json PkgConfig::model_codecs TBB::tbb
          ZLIB::ZLIB)
# So that their loops vectorise.
set_source_files_properties(
  palette.cc sightings.cc
  PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-math-errno;-fno-trapping-math")
