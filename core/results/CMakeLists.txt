splatkiln_folder(INCLUDES core/backend PRIVATE nlohmann_json::nlohmann_json)
foreach(folder evaluate film report viewer export budget scale)
  add_subdirectory(${folder})
endforeach()
