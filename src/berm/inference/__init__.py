"""Summaries, predictions, hypotheses and evidence: functions of a `Posterior`."""
