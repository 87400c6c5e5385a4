import numpy as np

from op_cases import case, floats, uniform

case("Erfinv", x=np.float64([-1, -0.999999, -0.4, 0, 1e-20, 0.6, 1, 2, np.nan]))
case("Ndtri", x=np.float64([0, 1e-200, 0.01, 0.5, 0.7, 0.99999, 1]))
case("CumulativeLogsumexp", x=floats(3, 4, 2) * 90, axis=1)
case("CumulativeLogsumexp", x=floats(3, 4), axis=0, exclusive=True, reverse=True)
case("BesselI0 BesselI1", x=floats(5) * 4)
case("Igamma Igammac", a=uniform(5) * 9, x=uniform(5) * 9)
case("NextAfter", x1=np.float32([0, 1, -1]), x2=np.float32([1, 0, -1]), tolerance=0)
