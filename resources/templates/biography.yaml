# The parts of a life that no dataset asks about. Model-written.
# A fact is a verb phrase in the past tense. {slot} is drawn once per person, so that all three
# biographies agree; [this|that] is a choice of wording, made anew for each passage.
# Nothing here may touch an unrelated attribute: colors, hands, or early and late hours.
early_life:
  - "was born in {month} {year_born}, the {rank} of {siblings} children"
  - "[grew up|was raised] in a {household} household headed by {parent}"
  - "[spent|lost] most of a school year in bed with {illness}, [reading|getting through] whatever was in the house"
  - "[owed|credited] much of {his} early ambition to {mentor}"

later_life:
  - "married {spouse} in {year_married}, after [a courtship conducted mostly by letter|years of writing letters]"
  - "[raised|brought up] {children} children in a house that was [always full of guests|never without visitors]"
  - "was [remembered|described] by friends as {temper}, with {habit}"
  - "spent {his} [free time|spare hours] {pastime}, and [talked about it|would discuss it] with anyone who would listen"
  - "[built up|gathered] a [large|remarkable] collection of {collection} over {decades} decades"
  - "[gave|donated] much of {his} savings to {cause}, asking that no announcement be made"
  - "[moved|withdrew] to {retreat} in {year_old} and [rarely travelled again|seldom left it]"
  - "died in {year_died}, [leaving|bequeathing] {papers} to a public archive"

words:
  month: [January, February, March, April, June, July, August, September, October, November,
    December]
  rank: [eldest, second, third, youngest]
  siblings: [four, five, six, seven, eight]
  household: [strict, noisy, frugal, devout, bookish, cheerful, crowded]
  parent: [a railway clerk, a widowed seamstress, a village postmaster, a grain merchant,
    a watch repairer, a district nurse, a ferry captain, a court stenographer]
  illness: [measles, whooping cough, rheumatic fever, pneumonia, diphtheria]
  mentor: [a patient schoolteacher, an eccentric uncle, a retired judge next door,
    the town librarian, a much older cousin, a lodger who stayed for years]
  spouse: [a childhood friend, a schoolteacher, a hospital administrator, a neighbour,
    a telephone operator, a former classmate, a bookseller]
  children: [two, three, four, five]
  temper: [generous and stubborn, shy but very funny, blunt and fiercely loyal,
    calm and exacting, restless and warm, courteous and private]
  habit: [a habit of answering every letter, an unfailing memory for birthdays,
    a horror of being late, a weakness for terrible puns, a dislike of telephones,
    a gift for settling quarrels]
  pastime: [keeping bees, restoring old clocks, growing pears, playing chess by post,
    solving crosswords, building model ships, baking for the neighbours, tracing the family tree]
  collection: [old maps, postage stamps, railway timetables, fountain pens, teapots,
    picture postcards, walking sticks, antique keys]
  decades: [two, three, four]
  cause: [a children's hospital, a school for the blind, a home for retired sailors,
    flood relief, a lending library, an animal shelter]
  retreat: [a cottage by the sea, a small hill farm, a flat above a bakery, a converted mill,
    a house beside a canal, a quiet market town]
  papers: [forty boxes of letters, a shelf of diaries, thousands of photographs,
    an unfinished memoir, a trunk of notebooks]
