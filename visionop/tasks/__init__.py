"""One package for each task: its network, data, loss, score and prediction."""
