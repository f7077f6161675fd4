# Sound event bounding boxes, tuned for each class on the validation part.
kind: boxes
step: auto  # seconds in the step filter; auto tunes over 2, 4, 8, 16 and 32 frames
merge: [1.1, 1.3, 1.7, 2.5, 5]  # neighbours merge unless the score between them falls to their peak divided by this
threshold: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
caution: 20
