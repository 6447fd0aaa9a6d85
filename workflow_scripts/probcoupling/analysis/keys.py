"""Values of the tables' columns that the figures need too, without the statistics' imports."""

CAN_SUPPORT = ("trained", "independent-draw")
"""Each `coupling_basis` on which a small p-value has no common cause that we know of."""
TRANSFER_SET = {"internal": "asserted-only", "verbalized": "frequency-only"}
"""From scratch: for each readout, the set on which it was never trained."""
