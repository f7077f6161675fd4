layout: desed
root: ???
held_back: 0
