# Each setting is one value, a value for each class ({Dog: 0.5, ...}), or a list to tune over for each class.
kind: threshold
median: 0  # seconds
clip_threshold: 0.9  # T: a class counts only in clips whose score for it passes this
threshold: 0.5  # an event lasts while the score is over this
peak: 0.9  # and needs one frame over this
gap: 0.25  # gaps up to this many seconds are filled
shortest: 0.25  # events up to this long are dropped
caution: 0  # in tuning, the mean score of all classes weighs as much as this many of a class's own events
