splatkiln_library(town SOURCES town.cc PUBLIC splatkiln_core_posing)

splatkiln_test(posing
  SOURCES adjust_test.cc captures_test.cc frame_test.cc geometry_test.cc gps_prior_test.cc
          hard_captures_test.cc
  LIBRARIES splatkiln_core_cpu_posing splatkiln_town TBB::tbb)

splatkiln_test(pose_jobs
  SOURCES job_test.cc
  LIBRARIES splatkiln_test_cluster splatkiln_town nlohmann_json::nlohmann_json)
add_dependencies(pose_jobs_test splatkiln splatkiln-server splatkiln-worker)
