"""Making, checking and taking apart datasets: what the gluon-records command does."""
