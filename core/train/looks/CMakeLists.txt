splatkiln_folder(INCLUDES core/backend core/recipe PUBLIC opencv::core PRIVATE opencv::imgproc)
