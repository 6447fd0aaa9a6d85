"""The nudge: does a push on the hidden states that moves one readout move the other too?"""
