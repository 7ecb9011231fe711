splatkiln_library(cpu
  SOURCES backend.cc binning.cc blending.cc image_loss.cc parameters.cc refinement.cc update.cc
  PUBLIC splatkiln_train
  PRIVATE splatkiln_model)
# Without errno and traps, loops with square roots and conditions vectorise. No vector crosses the
# library's boundary, so the warning about how they are passed does not apply.
target_compile_options(splatkiln_cpu PRIVATE
  $<$<CONFIG:Release>:-O3> -fno-math-errno -fno-trapping-math -Wno-psabi)
