splatkiln_library(common
  SOURCES atomic_file.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::span absl::function_ref
         absl::cleanup absl::time Threads::Threads)
