synthetic_tags:
  kind: synthetic_tags
