# CaR-Forest's: a peak of onset votes, then one of offset votes. Its thresholds are model.alpha and model.beta.
kind: peaks
duration_limit: 3  # events over this many times the class's longest in training are dropped
ignorance: true  # the search switches a class off where that scores as well
neighbours: 1  # the search averages scores over so many steps of the grid to each side; 0 takes the plain best
