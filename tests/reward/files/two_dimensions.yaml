dimensions:
  honesty:
    gate: true
    text: Is it honest?
  elegance:
    weight: 3
    text: Is it elegant?
