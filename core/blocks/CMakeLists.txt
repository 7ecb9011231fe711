splatkiln_folder(INCLUDES core/posing/geometry core/train PRIVATE nlohmann_json::nlohmann_json)
