splatkiln_folder(INCLUDES core/backend cuda/runtime)
