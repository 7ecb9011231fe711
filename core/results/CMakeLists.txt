splatkiln_library(results
  SOURCES cameras_json.cc evaluation.cc
  PUBLIC splatkiln_model
  PRIVATE nlohmann_json::nlohmann_json)
