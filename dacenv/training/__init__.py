"""Finding policies: recipes, Stable-Baselines3, policy search and tuning."""
