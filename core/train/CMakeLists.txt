find_package(nanoflann REQUIRED)
find_library(XXHASH xxhash REQUIRED)
add_subdirectory(looks)
splatkiln_folder(INCLUDES core/train/looks PRIVATE nanoflann::nanoflann TBB::tbb ${XXHASH})
