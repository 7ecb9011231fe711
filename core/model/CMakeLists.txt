splatkiln_library(model
  SOURCES bytes.cc mapped_file.cc parallel.cc ply.cc ply_file.cc ply_layout.cc
  PUBLIC splatkiln_common splatkiln_math
  PRIVATE TBB::tbb)
