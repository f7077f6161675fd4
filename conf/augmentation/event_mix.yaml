event_mix:
  kind: event_mix
  events: 1.0  # in a clip, on average
  levels: [-3, 9]  # dB against the clip
  apart: true  # leave out an event that would overlap its own class
