from berm.families.catalogue import lognormal
from berm.families.mixtures import with_zeros

FAMILY = with_zeros(lognormal.FAMILY, "hurdle_lognormal", "hu")
