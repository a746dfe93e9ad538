"""The `auto` search, and the baselines of every leaderboard."""
