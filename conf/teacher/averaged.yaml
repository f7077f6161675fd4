# A running average of the network labels the frames of tagged and unlabelled clips, and becomes the detector.
memory: 0.05  # the share of the steps that the average looks back over
weight: 1.0  # of its labels in the loss
