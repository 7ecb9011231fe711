splatkiln_folder(INCLUDES core/backend)
