"""The commands that are not steps: plan, check, partial, prune and init."""
