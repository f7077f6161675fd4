# For model=forest: the frames of the trained network init_from=RUN, or those of model.embedding.
kind: detector
