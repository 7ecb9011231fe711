splatkiln_folder(INCLUDES common core/math PRIVATE nlohmann_json::nlohmann_json TBB::tbb)
add_subdirectory(subject)
add_subdirectory(formats)
add_subdirectory(levels)
