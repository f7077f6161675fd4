# Train a tagger, tag the unlabelled clips, then train the detector afresh on both sets.
threshold: 0.95
tagger_steps: ${trainer.max_steps}
