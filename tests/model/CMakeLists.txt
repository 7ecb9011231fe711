splatkiln_library(model_test_support SOURCES support.cc PUBLIC splatkiln_core_model_formats
            GTest::gmock)
target_compile_options(splatkiln_model_test_support PRIVATE -O1)

splatkiln_test(model
  SOURCES formats_test.cc levels_test.cc readers_test.cc subject_test.cc webp_test.cc
  LIBRARIES nlohmann_json::nlohmann_json splatkiln_core_model_levels splatkiln_model_test_support)
target_compile_definitions(model_test PRIVATE
  SPLATKILN_READERS="${CMAKE_CURRENT_SOURCE_DIR}/readers"
  SPLATKILN_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# fuzz.sh builds this with libFuzzer. Here it is only compiled, so that it cannot rot.
add_library(model_fuzz_target OBJECT fuzz_target.cc)
