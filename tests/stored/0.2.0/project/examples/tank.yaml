env:
  id: ./tank.py:Tank
baseline: ./tank.py:float_switch
