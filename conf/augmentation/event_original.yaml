event_original:
  kind: event_addition
  probability: 1.0
  seconds: null
