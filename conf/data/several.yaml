layout: several
corpora: ???  # [{root:A},{layout:desed,root:B,rename:{Dog:dog}}]; each may have any setting of its layout
validation_share: 0.2
seed: 0
split_by_events: true  # hold back more recordings where those have few of the events
held_back: 0

# As in folder.yaml, for every corpus.
labelled: null
ignore: null
classes: null
rename: null
keep_case: false
group: null
channel: null
label_format: null
columns: null
label_column: null
encoding: null
