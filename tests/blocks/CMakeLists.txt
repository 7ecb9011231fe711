splatkiln_library(posed_survey
  SOURCES posed_survey.cc PUBLIC splatkiln_core_capture_writers splatkiln_town)

splatkiln_test(blocks
  SOURCES blocks_test.cc memory_test.cc
  LIBRARIES splatkiln_capture_test_support splatkiln_core_blocks splatkiln_core_cpu
            splatkiln_core_results_evaluate splatkiln_cuda)
