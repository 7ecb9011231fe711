splatkiln_folder(INCLUDES core/backend PUBLIC ${runtime})
