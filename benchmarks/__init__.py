"""Each fast path beside the tool that a researcher would otherwise use."""
