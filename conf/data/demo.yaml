layout: demo
seed: 0
size: 1.0  # scales the number of recordings
held_back: 0

# As in folder.yaml.
ignore: null
classes: null
rename: null
