layout: desed
root: ???
held_back: 0

# As in folder.yaml.
labelled: null
ignore: null
classes: null
rename: null
keep_case: false
channel: null
label_format: null
columns: null
label_column: null
encoding: null
