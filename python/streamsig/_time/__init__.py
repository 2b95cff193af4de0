"""The one notion of time: stamps, durations, wall clocks and their buckets."""
