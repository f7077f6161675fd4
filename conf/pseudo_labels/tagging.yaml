# Train a tagger, tag the unlabelled clips, then train the detector afresh on both sets.
threshold: 0.95
tagger_steps: auto  # as many as the detector's, trainer.max_steps
tagger: null  # a trained network's run or detector file, which then tags without any steps
