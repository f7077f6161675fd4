# Sound event bounding boxes, tuned for each class on the validation part.
kind: boxes
step: auto  # seconds in the step filter; auto tunes over 4, 8 and 12 frames
merge: [1.2, 1.5, 2, 3]  # a dip closes unless a neighbouring score is this many times its lowest
threshold: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
caution: 50
