"""Learn to continue movies: python demos/forecast.py [MOVIES] [MINUTES]

MOVIES is a file with a (sample, time, [channel,] H, W) array. By default, small flows are generated.
"""

import sys

import visionop

movies = sys.argv[1] if len(sys.argv) > 1 else visionop.pde.navier_stokes_data(200, 32, range(10, 31))
minutes = float(sys.argv[2]) if len(sys.argv) > 2 else 0.5

run = visionop.train("forecast", movies, out="forecast-demo", minutes=minutes, overwrite=True)
score = visionop.evaluate("forecast", movies, run)
score.plot("forecast-demo/held-out.gif")
print(score.summary())
