# For a pretrained encoder, which brings its own front end.
kind: own
sample_rate: 16000
