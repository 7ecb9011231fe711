splatkiln_folder(INCLUDES common core/math PUBLIC ${runtime})
