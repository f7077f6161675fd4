# The most likely events, from the frame, onset and offset scores. Tuning starts in the middle of each list.
kind: viterbi
weight: [0.1, 0.25, 0.6]  # of the frame scores, against the onset and offset scores
floor: [0.05, 0.15, 0.4]  # a frame over this speaks for an event
ease: [0.8, 1.5, 2.2]  # added to the log of an onset or offset score: more parts events more readily
threshold: [0.05, 0.1, 0.15, 0.22, 0.35, 0.5, 0.7]  # on an event's mean score
gap: auto  # seconds up to which gaps are filled; auto follows each class's closest labels
shortest: auto  # events up to this long are dropped; auto follows each class's shortest labels
evidence: 0.3  # standard errors that a class must gain for each step away from the others
