env:
  id: ./plant.py:Valve
  kwargs:
    mirrored: no
