layout: folder
root: ???  # a folder, or a list of them
validation_share: 0.2  # of the recordings, where there is no validation/ folder
seed: 0  # of that split
split_by_events: true  # hold back more recordings where those have few of the events
held_back: 0  # share of the isolated events to validate on instead, in composed mixtures

labelled: null  # all, to_last_label, or the label that marks the completely labelled stretches
ignore: null  # labels whose stretches count neither for nor against: [Unknown]
classes: null  # keep only these: [owl,frog]
rename: null  # rename or merge classes: {tawny:owl,barn:owl}
keep_case: false  # keep Dog and dog apart
group: null  # a pattern on the name, or a column, that the automatic split keeps together
channel: null  # use this channel alone, counted from 1
label_format: null  # where a table's format cannot be told
columns: null  # or its columns: {onset:Begin,offset:End,label:3}
label_column: null  # where several columns could hold the label
encoding: null  # of label files, such as cp1250
