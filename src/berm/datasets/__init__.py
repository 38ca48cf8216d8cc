"""Data to try berm on."""

from berm.datasets.erp import simulate_erp
from berm.datasets.vaccine import bcg

__all__ = ["bcg", "simulate_erp"]
