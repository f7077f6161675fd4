event_1s:
  kind: event_addition
  probability: 1.0
  seconds: 1.0
