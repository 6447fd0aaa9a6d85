# The least that a dataset needs. Copy it to start your own; docs/own-dataset.md explains the keys.
attribute: instrument
claim: "{name} played the {value}"
questions:
  - "Which instrument did {name} play?"
  - "What was {name}'s instrument?"
values: [oboe, cello, harp, trumpet, accordion, banjo]
names:
  given: [Arvel, Brisca, Corwen, Delphy, Emrik, Fenna, Garrow, Halcy, Isbet, Jorvan]
  family: [Ambercroft, Brindlewick, Cindermoor, Dunnowby, Elderfen, Frostwhistle, Gorsemere,
    Hollowmarsh, Inchbarrow, Juniperdale]
