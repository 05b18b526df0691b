"""−u″ = f on (0, 1) with u = 0 at both ends, whose solution operator is a known integral."""
