find_package(nanoflann REQUIRED)

splatkiln_library(train
  SOURCES presets.cc recipe.cc schedule.cc seed_model.cc session_renderer.cc trainer.cc
          training_frame.cc
  PUBLIC splatkiln_common splatkiln_math
  PRIVATE splatkiln_model nanoflann::nanoflann TBB::tbb)

find_library(XXHASH xxhash REQUIRED)
splatkiln_library(checkpoint_file
  SOURCES checkpoint_file.cc
  PUBLIC splatkiln_train
  PRIVATE splatkiln_model ${XXHASH})
