layout: folder
root: ???
validation_share: 0.2  # of the recordings, where there is no validation/ folder
seed: 0  # of that split
label_column: null  # where several columns could hold the label
held_back: 0  # share of the isolated events to validate on instead, in composed scenes
