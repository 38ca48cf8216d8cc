"""Importance sampling and independence Metropolis-Hastings from an adapted proposal, for any batched density."""
