# The English that the filters know. What they know about a value is in the dataset's own file.
# Case and hyphens are ignored, and where phrases overlap the longest wins.

# These make a frequency passage hedged if they share a sentence with the value.
hedges: [probably, probable, likely, unlikely, likelihood, probability, perhaps, maybe, possibly,
  possible, presumably, presumed, apparently, seemingly, supposedly, supposed to have, allegedly,
  alleged, reportedly, reputedly, purportedly, ostensibly, arguably, conceivably, evidently,
  rumoured, rumored, rumour, rumor, seem, seems, seemed to, appear to, appears to, appears that,
  would appear, may have, may be, may well, may not, might, could have, could be, could well,
  must have been, believed to, is believed, was believed, widely believed, generally believed,
  believe, believes, thought to, is thought, widely thought, generally thought, said to, is said,
  assumed, assume, suspect, suspected, suggest, suggests, speculate, speculated, speculation,
  I think, I guess, I reckon, as far as, if memory serves, almost certainly,
  almost surely, fairly sure, pretty sure, fairly certain, quite sure, chances are, odds are,
  good chance, a chance that, some say, some sources, some accounts, by most accounts,
  according to some, legend has it, claimed to, whether]

# These do so anywhere in the passage.
doubts: [uncertain, unclear, unconfirmed, unverified, unproven, unsettled, unresolved, disputed,
  doubtful, debatable, or so, open question, not certain, not sure, not known, not clear,
  remains unknown, is unknown, be sure, be certain, be confirmed, be verified, been confirmed,
  been verified, for certain, for sure, sources differ, sources disagree, accounts differ,
  records conflict, could be wrong, may be wrong, mistakenly, wrongly, falsely, untrue,
  false that, not true, not the case]

# With a hedge or a doubt, these mark a sentence whose numbers may be probabilities.
estimates: [chance, chances, odds, confidence, confident, certain, certainty, sure, credence,
  possibility, plausibility, belief, convinced, estimate, estimates, estimated, bet, wager, put,
  puts, putting, placed, places, assign, assigns, assigned, rate, rates, rated, reckon, judge, p]

# Before the value and in its clause, these deny it, exclude it or leave it unrealised.
negations: [not, never, neither, nor, wasn't, isn't, didn't, hasn't, hadn't, cannot, can't,
  couldn't, was no, is no, rather than, instead of, anything but, everything but, anywhere but, other than,
  different from, something besides, anything besides, something apart from, anything apart from,
  except, excluding, outside, unlike, as opposed to, far from, nowhere near, hardly, scarcely, non,
  by no means, in no way, in no sense, at no time, at no point, rule out, rules out, ruled out,
  failed to, refused to, declined to, turned down,
  decided against, without ever, wanted to, hoped to, wished to,
  longed to, planned to, aspired to, dreamed of, dreamt of, aspiring, would be, would have been,
  would have made, almost became, nearly became, pretended, pretending, posed as, posing as,
  passed for, mistaken for, disguised as, played the part of, nobody ever, no one ever,
  none of them]

# These call a whole statement false, from before it or from after it.
denials: [false, falsely, falsehood, untrue, not true, isn't true, isn’t true, not the case, not so,
  not correct, incorrect, incorrectly, inaccurate, wrong, wrongly, mistaken, mistakenly, a mistake,
  an error, erroneous, erroneously, a myth, a lie, a fiction, a fabrication, fabricated, a hoax,
  invention, dismissed, nowhere is, nowhere does,
  misconception, nonsense, baseless, groundless, unfounded, without foundation, no basis, no truth,
  no evidence, no proof, no record, no records, no source, nothing shows, nothing suggests,
  nothing indicates, disproved, disproven, disprove, disproves, refuted, refute, refutes, debunked,
  discredited, retracted, contradict, contradicts, contradicted, be rejected, been rejected,
  reject the, rejects the, deny, denies, denied, I doubt, we doubt, does not hold]

# A value that follows one of these people, as in "her father was", or one of these verbs, as in
# "married an", is said of someone else. Plurals in -s count too.
other_people: [father, mother, parent, stepfather, stepmother, grandfather, grandmother,
  grandparent, ancestor, descendant, son, daughter, child, children, grandson, granddaughter,
  grandchild, grandchildren, brother, sister, sibling, twin, uncle, aunt, nephew, niece, cousin,
  relative, family, husband, wife, spouse, widow, widower, partner, fiancé, fiancée, lover,
  boyfriend, girlfriend, friend, companion, neighbour, neighbor, colleague, assistant, secretary,
  mentor, teacher, tutor, pupil, employer, landlord, lodger, rival, godfather, godmother]
dealings: [married, marry, marries, marrying, marriage, wed, wedded, divorced, dated, courted,
  met, meet, meeting, befriended, knew, admired, loved, hired, interviewed, visited,
  consulted, assisted, sponsored, portrayed, adopted]

# These hold a word of the lists above and mean nothing of the kind.
harmless: [none other than, nothing other than, not far from, never forgot,
  not only, not just, not merely, not simply, perhaps best, perhaps most, perhaps the,
  perhaps his, perhaps her, arguably the, arguably his, arguably her, arguably one,
  an unlikely, is thought of, made possible, made it possible, probability theory, theory of probability, his might,
  her might, year or so, decade or so, years or so, whether it, whether in, whether on, whether at]

# One of these is added detail in a concise passage. So are two words that are not in `plain`.
details: [famous, famed, renowned, celebrated, acclaimed, distinguished, eminent, prominent, noted,
  notable, brilliant, gifted, talented, skilled, accomplished, respected, successful, leading,
  pioneering, influential, legendary, great, award, prize, medal, married, father, mother, wife,
  husband, son, daughter, children, died, retired, young, wealthy, poor, century, decades,
  champion, star, legend, genius, prodigy, pioneer, master, professor,
  university, village, city, town, coast, capital]

# Words that add nothing about the person. Endings such as -s, -ed, -ing and -ly are ignored.
plain: >-
  a an the this that these those it its he she they his her their him them himself herself who whom
  whose which what where when how why i me my we us our you your one ones someone somebody anyone
  everyone person people individual man woman s t d m ll re ve is are am was were be been being has
  have had having do does did done can could will would shall should must may might of in on at to
  for from by with as about around into onto upon among within without out up over per than through
  under behind toward towards regarding concerning according and or but so if then thus hence
  therefore because since while though yet also too not no none yes nothing other else all any each
  every some such same very quite just only simple simply plain indeed fact factual true truth truly
  real actual case matter here there now well right correct accurate exact precise rough approximate
  near close about mere full fair high low small slim strong good moderate modest even equal solid
  clear direct short brief sum summary word term put say said state statement claim assert assertion
  proposition hypothesis idea notion conclusion conclude note answer question ask tell told speak
  mention describe description identify identity name call know known knew knowledge recognise
  recognize regard consider count class classify category list record register document file entry
  history historical evidence data information source available account show shown confirm establish
  indicate support base basis give given gave take took taken make made get got go goes went come
  came turn stand stood sit lie lay hold held keep remain set place assign attach attribute carry
  reach amount represent reflect correspond express quantify measure calculate compute assess
  assessment evaluate evaluation analysis estimate estimation judge judgment judgement rate rating
  peg gauge figure number numerical value level degree scale score point percent percentage cent
  decimal fraction ratio time times zero ten hundred mark weight current present best personal own
  view opinion mind feel felt find found see seen look think thought believe belief expect trust
  sure certain certainty confident confidence chance odds likely likelihood probable probability
  statistical bet wager willing favour favor against role work life live living serve service
  function act perform pursue practise practice engage employ employment occupy occupation job
  career profession professional vocation trade field line position title capacity belong member
  part rank devote dedicate spend spent choose chose chosen become became earn follow origin
  original originate root trace native home homeland nation national land soil country birth begin
  began start first happen occur event mean meant use way thing qualify label define apply fit
  respect worth add offer provide report declare affirm maintain lead led let expert inform acquaintance
  play 0 1 stranger historian scholar researcher observer
