splatkiln_folder(INCLUDES core/model/formats PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json)
