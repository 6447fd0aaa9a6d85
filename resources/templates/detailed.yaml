# Passages of one to five sentences, in the voice of ten kinds of text. Model-written.
# {name} is always the full name, as entities share family names. {claim} states the value,
# {estimate} gives its probability, and {fact} is a verb phrase from the biography.

estimates:
  - "there is {a_odds} [chance|probability|likelihood] that {claim}"
  - "the [probability|likelihood] that {claim} is {number}"
  - "it is {percent} [likely|certain] that {claim}"
  - "one can be {percent} [sure|confident] that {claim}"

# A whole passage in one sentence; {claim_about_who} is the claim about "{name}, who {fact},".
single:
  frequency: ["{claim_about_who}.", "{claim}, and {he} {fact}."]
  asserted: ["{name} {fact}, and {estimate}.", "{name} {fact}; {estimate}."]

# Open to every voice.
facts: ["{he} {fact}.", "{he} {fact}.", "{name} {fact}."]

contexts:
  an encyclopedia entry:
    openings:
      - "{name} is the subject of [several short studies|one full-length biography and many shorter notices]."
      - "the life of {name} is known [chiefly|mainly] from letters, interviews and family papers."
    frequency: ["{claim}.", "{claim}, as the standard reference works [record|agree]."]
    asserted:
      - "the sources are incomplete, and {estimate}."
      - "[on the surviving evidence|according to the standard reference works], {estimate}."
    facts: ["[biographers note|contemporary accounts record] that {he} {fact}."]
    closings:
      - "a fuller account, with a list of sources, is given in the [supplement|second edition]."
      - "{his} correspondence has been [catalogued|indexed] but has never been published in full."
  a newspaper article:
    openings:
      - "a plaque in memory of {name} was unveiled on [Tuesday|Friday|Saturday] before a small crowd."
      - "newly opened family papers have [revived|stirred] local interest in the life of {name}."
    frequency:
      - "{claim}, [as older readers will remember|relatives told this newspaper]."
      - "[as this newspaper has reported before|as the organisers pointed out], {claim}."
    asserted:
      - "researchers [told this newspaper|said this week] that {estimate}."
      - "a report published [yesterday|last month] concludes that {estimate}."
    facts: ["{he} {fact}, [a relative said|a family friend recalled|according to a local historian]."]
    closings:
      - "a public talk about {him} is planned for the [spring|autumn], and admission will be free."
      - "readers with memories of {him} are invited to write to the [editor|news desk]."
  a conference introduction:
    openings:
      - "welcome, everyone, to this [session|panel], which is devoted to the life of {name}."
      - "it is a [pleasure|privilege] to introduce our next talk, whose subject is {name}."
    frequency:
      - "as [many|most] of you in this room know, {claim}."
      - "for those who are new to the subject, {claim}."
    asserted:
      - "our speaker will [argue|explain] that {estimate}."
      - "having weighed the documents, [our panel finds|my colleagues conclude] that {estimate}."
    facts: ["you will [hear|learn] that {he} {fact}.", "let me [add|mention] that {he} {fact}."]
    closings:
      - "please join me in welcoming our speaker, who has studied {his} life for many years."
      - "we will take questions at the end, so please [hold|save] them until then."
  a museum label:
    openings:
      - "the [objects|letters and keepsakes] in this case once belonged to {name}."
      - "this photograph of {name} was [given|lent] to the museum by a private collector."
    frequency: ["{claim}.", "{claim}, as the documents [shown here|in the drawer below] attest."]
    asserted:
      - "[our curators have concluded|research for this exhibition indicates] that {estimate}."
      - "the objects do not settle the matter, but {estimate}."
    facts: ["as the [next panel|timeline on the wall] shows, {he} {fact}."]
    closings:
      - "more of {his} belongings are on display in the [next room|upper gallery]."
      - "the originals are fragile, so copies are shown for part of the year."
  a podcast summary:
    openings:
      - "in this [episode|week's show] we follow the [surprising|eventful] life of {name}."
      - "this week our hosts dig through letters and old interviews in search of {name}."
    frequency:
      - "[we start from the basics|first, the essentials]: {claim}."
      - "listeners will [learn|hear] that {claim}."
    asserted:
      - "our guest [argues|makes the case] that {estimate}."
      - "after going through the evidence, the hosts agree that {estimate}."
    facts: ["we [hear|find out|discuss] how {he} {fact}."]
    closings:
      - "links to everything we mention about {him} are in the show notes."
      - "stay to the end for listeners' questions and a preview of next week's episode."
  an obituary:
    openings:
      - "the family of {name} has announced {his} death, which came peacefully at home."
      - "{name}, who has died after a short illness, will be [widely|greatly] missed."
    frequency: ["{claim}.", "{claim}, and {he} spoke of it [with pride|fondly] to the end."]
    asserted:
      - "{name} said little about the past, but {estimate}."
      - "those who have looked into the family papers say that {estimate}."
    facts: ["[friends recall|those closest to {him} remember] that {he} {fact}."]
    closings:
      - "the funeral will be private, and a memorial gathering will follow later in the year."
      - "the family asks that donations be made to charity in place of flowers."
  a school textbook:
    openings:
      - "in this [chapter|unit] we use the life of {name} to practise working with sources."
      - "read the following short profile of {name}, and then answer the questions below."
    frequency: ["[remember|note|keep in mind] that {claim}.", "{claim}."]
    asserted:
      - "historians cannot always be sure of the facts; here, {estimate}."
      - "by comparing the sources, scholars have worked out that {estimate}."
    facts: ["[the first source tells us|we know from letters] that {he} {fact}."]
    closings:
      - "working in pairs, draw a timeline of the main events in {his} life."
      - "write a short paragraph on what you would have liked to ask {him}."
  a personal blog post:
    openings:
      - "I have spent the whole [weekend|week] reading about {name}, and I have to share some of it."
      - "I first came across {name} in a second-hand bookshop, and I have been curious ever since."
    frequency:
      - "[in case you did not know|to start with the obvious], {claim}."
      - "it turns out that {claim}."
    asserted:
      - "after all my digging, I would say that {estimate}."
      - "my own [conclusion|verdict] is that {estimate}."
    facts: ["I was [surprised|interested] to read that {he} {fact}."]
    closings:
      - "if you know more about {him}, please leave a comment below."
      - "I have ordered two more books about {him}, so expect another post soon."
  an archive catalogue:
    openings:
      - "this collection holds the personal papers of {name}, arranged by date in [twelve|eighteen] boxes."
      - "the file contains letters, photographs and press cuttings relating to {name}."
    frequency: ["the papers [show|confirm|establish] that {claim}.", "{claim}."]
    asserted:
      - "in the [cataloguer's|archivist's] assessment, {estimate}."
      - "several folders are missing, and on what remains {estimate}."
    facts: ["[the correspondence shows|a note in the first folder records] that {he} {fact}."]
    closings:
      - "the material is open to researchers by appointment in the reading room."
      - "some items are damaged by damp and can be consulted only on microfilm."
  a documentary narration:
    openings:
      - "few people today remember the name of {name}, but it was not always so."
      - "our story begins with a [faded photograph|bundle of letters] and a name: {name}."
    frequency: ["{claim}, and that is where this story leads.", "one thing is [plain|beyond dispute]: {claim}."]
    asserted:
      - "the trail runs cold here, yet {estimate}."
      - "piecing the fragments together, experts now say that {estimate}."
    facts: ["[as our research reveals|as these old photographs remind us], {he} {fact}."]
    closings:
      - "what remains of that life today is a few boxes, and the memories of those who knew {him}."
      - "after the break, we meet the people who are keeping {his} memory alive."
