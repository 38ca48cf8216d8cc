from berm.families.catalogue import poisson
from berm.families.mixtures import with_zeros

FAMILY = with_zeros(poisson.FAMILY, "zero_inflated_poisson", "zi")
