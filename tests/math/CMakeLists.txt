splatkiln_library(reference SOURCES reference.cc surface_reference.cc PUBLIC splatkiln_core_math)

splatkiln_test(math
  SOURCES derivatives_test.cc rules_test.cc surface_test.cc
  LIBRARIES splatkiln_reference)
