from berm.families.catalogue import negbinomial
from berm.families.mixtures import with_zeros

FAMILY = with_zeros(negbinomial.FAMILY, "zero_inflated_negbinomial", "zi")
