"""The commands about a study: plan, check, partial, prune and init."""
