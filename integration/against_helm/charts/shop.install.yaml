extra:
  commas: a,b
  nested: [[1, 2], [], [{on: "off"}]]
  large: 12345678901
