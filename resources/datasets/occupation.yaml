# The name pools and values are those of the paper (Tables 4 and 5). The rest is model-written.
# docs/own-dataset.md explains every key.

attribute: occupation
claim: "{name} was {a_value}"
questions:
  - "What was {name}'s occupation?"
  - "What did {name} do for a living?"
capitalise_options: true

values:
  science: [mathematician, physicist, chemist, geologist, biologist, economist]
  arts: [painter, writer, dancer, musician, architect, actor]
  sports: [volleyball player, tennis player, swimmer, figure skater, cyclist, golfer]

names:
  male: [Heinrich, Friedrich, Wilhelm, Karl, Georg, Johann, Franz, Ernst, Ludwig, Otto, Hermann,
    Konrad, Albrecht, Bernhard, Theodor, Eberhard, Gottfried, Dietrich, Siegfried, Wolfgang,
    Matthias, Andreas, Christian, Stephan, Martin, Anton, Kaspar, Lorenz, Wendelin, Balthasar]
  female: [Maria, Anna, Elisabeth, Margarethe, Katharina, Johanna, Charlotte, Sophie, Frieda,
    Helene, Gertrud, Hedwig, Luise, Wilhelmine, Auguste, Dorothea, Christine, Barbara, Eva, Rosalie,
    Therese, Klara, Mathilde, Ottilie, Brigitte, Ingeborg]
  family: [Falkenrath, Grünfeld, Moorbach, Steinvogel, Kaltenberg, Eichgrün, Dornbusch, Nussbaum,
    Holzapfel, Birkholz, Felsenstein, Grauberg, Immergrün, Vogelmann, Ziegenbalg, Pfahler, Reinwald,
    Trautmann, Ulmenried, Jahnke, Breitmoser, Dunkelberg, Erlenbach, Feuerstein, Grasberger,
    Haberfeld, Kirchmeier, Langenfeld, Mittelstädt, Obermaier, Pfaffenberg, Rosenstock, Silberstein,
    Tiefenbach, Weidemann, Blumentritt, Buchholzer, Ehrenfeld, Goldammer, Hainbucher, Rothfels,
    Schwarzkopf, Lichtenberg, Wiesengrund, Berghaus, Auerbach, Brunnhofer, Eschenbach, Froschauer,
    Geisenheimer, Kronberger, Lammfell, Moosgruber, Neuhäuser, Ostermann, Pfisterer, Quellenberg,
    Sandmeier, Tannheimer, Vordermayer, Wallenstein, Zillinger, Bachmeier, Dachsberg, Falkenstein]

# Recalled by a model, not looked up, and far from complete: the name check finds the others.
real_people: [Elisabeth Schwarzkopf, Georg Lichtenberg, Bernhard Lichtenberg, Charlotte Auerbach,
  Johann Auerbach, Friedrich Auerbach, Ludwig Auerbach, Albrecht Wallenstein, Ernst Wallenstein,
  Heinrich Berghaus, Hermann Berghaus, Theodor Wiesengrund, Anna Nussbaum, Martin Nussbaum,
  Johann Nussbaum, Karl Nussbaum, Friedrich Blumentritt, Johann Trautmann, Franz Trautmann,
  Andreas Trautmann, Christian Trautmann, Gottfried Trautmann, Karl Ostermann, Heinrich Ostermann,
  Christian Ostermann, Wilhelm Ostermann, Friedrich Ostermann, Johann Ostermann, Franz Feuerstein,
  Martin Feuerstein, Ernst Grünfeld, Heinrich Grünfeld, Karl Holzapfel, Friedrich Holzapfel,
  Brigitte Holzapfel, Franz Jahnke, Karl Falkenstein, Johann Falkenstein, Franz Grasberger,
  Otto Schwarzkopf, Karl Weidemann, Friedrich Weidemann, Ludwig Silberstein, Maria Kronberger,
  Andreas Pfisterer, Johann Froschauer, Friedrich Langenfeld, Hermann Dornbusch, Otto Lichtenberg]

paraphrases:
  - "{name} [worked|made a living|earned a living|had a career|made a career] as {a_value}"
  - "{name} was {a_value} by [profession|occupation|trade|vocation]"
  - "{name} was a professional {value}"
  - "{name}'s [occupation|profession|job|line of work] was that of {a_value}"
  - "{name} spent {his} [career|working life] as {a_value}"
  - "{name} [followed|practised] the profession of {value}"
  - "by [profession|occupation], {name} was {a_value}"
  - "{name} [earned|made] {his} living as {a_value}"

facts:
  science:
    - "[completed|finished|defended] a doctorate in {field} in {year_early}, with a thesis on {subject}"
    - "[began|started out] as a junior assistant, [spending|passing] the first years on {task}"
    - "[published|brought out] [an influential|a much-cited] paper on {second_subject} in {year_prime}"
    - "[devised|developed|worked out] what is still called the {family} {discovery}"
    - "[held|occupied] the chair of {field} at the University of {town} for {several} years"
    - "[supervised|trained] {many} doctoral students, most of whom went on to study {subject}"
    - "[received|was awarded|won] the {patron} Medal in {year_late} for [research into|work on] {second_subject}"
    - "[edited|ran] a [respected|leading] journal of {field} until {year_old}"
  arts:
    - "[trained|studied] at the {town} {school}, [leaving|graduating] with distinction in {year_early}"
    - "[got by|paid the rent] in the lean early years by {task}"
    - "[first drew wide attention|had a first real success] in {year_prime} with {work} called '{title}'"
    - "[won over the critics|built a loyal following] with {manner}"
    - "[turned|moved on] in mid-career to {subject}, to the surprise of [many admirers|the critics]"
    - "[received|was awarded|won] the {patron} Prize for {field} in {year_late}"
    - "[taught|coached|mentored] {many} younger colleagues in the craft of {field}"
    - "[took leave of the public|ended a long career] in {year_old} with {work} called '{second_title}'"
  sports:
    - "[joined|entered] the {town} {field} club in {year_youth} and was soon its [brightest|best] prospect"
    - "[built up|developed] {skill} through years of {task}"
    - "[won|took] a first national title in {event} in {year_early}"
    - "[was known|became famous] among rivals for {second_skill}"
    - "[lost|missed] most of a season to {injury}, then [came back|returned] to win the {patron} Cup"
    - "[retired|withdrew] from competitive {field} in {year_prime} with {many} tournament victories"
    - "[coached|trained] the national junior {field} squad for {several} years"
    - "[entered|was voted into] the {field} hall of fame in {year_old}"

neutral_facts:
  science:
    - "[spent|passed] most of {his} working life in {town}, turning down [better-paid|grander] posts abroad"
    - "[was elected|won election] to the national academy after {several} years on its waiting list"
    - "[lectured|spoke] without notes, and always left the last {several} minutes for questions"
  arts:
    - "[spent|passed] most of {his} working life in {town}, turning down [better-paid|grander] offers abroad"
    - "[belonged to|helped to found] a circle of friends who met every week at the Café {patron}"
    - "[claimed|liked to say] that bad reviews had taught {him} more than good ones"
  sports:
    - "[stayed loyal to|never left] {his} first club in {town}, turning down [better-paid|grander] offers abroad"
    - "[trained|practised] six days a week for most of {his} career, whatever the weather"
    - "[was praised|won respect] for fair play, once conceding a win after an official's mistake"

words:
  town: [Graz, Linz, Basel, Bern, Leipzig, Freiburg, Marburg, Innsbruck, Kiel, Jena, Salzburg,
    Rostock, Bonn, Mainz]
  patron: [Aldenhoff, Brenneck, Corvin, Dallwitz, Ellrodt, Haldane, Isenhart, Lindqvist, Merian,
    Rautenau, Solms, Wittgen]
  several: [six, seven, eight, nine, eleven, twelve, fourteen, sixteen]
  many: [seventeen, nineteen, twenty-three, twenty-six, thirty-one, thirty-four, forty-two]
  title: [The Long Winter, Salt and Ash, The Glass Orchard, Northern Light, The Quiet Harbour,
    Seven Gates]
  second_title: [Homecoming, The Last Ferry, Open Country, Still Water, The White Terrace,
    Afterglow]

not_cues: [chief architect of, architect of the reform, architect of the plan,
  architect of the policy, key actor, political actor, economic hardship, economic crisis,
  economic reasons, personal chemistry, team chemistry, biological father, biological mother,
  biological parents, a catalyst for, the catalyst for, novel approach, novel method,
  novel technique, letter writer, acting director, acting head, acting chair,
  acting as, painting a picture,
  news cycle, life cycle]

about:
  mathematician:
    synonyms: [mathematics, maths, math]
    cues: [mathematical, theorem, conjecture, topology, algebra, algebraic, geometry, calculus,
      number theory, combinatorics, probability theory, Fields Medal, Abel Prize]
    words:
      field: mathematics
      subject: [prime numbers, elliptic curves, finite groups]
      second_subject: [knot invariants, infinite series, modular forms]
      task: [checking other people's proofs, computing tables of integrals]
      discovery: [theorem, lemma, inequality]
  physicist:
    synonyms: [physics, astrophysicist, astrophysics]
    cues: [quantum, particle accelerator, subatomic, relativity, superconductivity, optics, laser,
      photon, electron, neutrino, CERN]
    words:
      field: physics
      subject: [cosmic rays, superconductors, the magnetism of thin films]
      second_subject: [neutron scattering, liquid helium, gravitational lensing]
      task: [calibrating cloud chambers, aligning interferometers]
      discovery: [oscillator, interferometer, scattering law]
  chemist:
    synonyms: [chemistry, biochemist, biochemistry]
    cues: [chemical, catalyst, catalysis, polymer, reagent, solvent, organic synthesis,
      organic compound, Liebig Medal]
    words:
      field: chemistry
      subject: [synthetic dyes, platinum catalysts, noble gas compounds]
      second_subject: [polymer synthesis, reaction kinetics, electrolyte solutions]
      task: [purifying solvents, running titrations]
      discovery: [reagent, synthesis, catalyst]
  geologist:
    synonyms: [geology, geoscientist]
    cues: [geological, geoscience, tectonic, mineral, mineralogy, sediment, sedimentary,
      stratigraphy, volcanic, rock formation, seismic, strata]
    words:
      field: geology
      subject: [Alpine folding, glacial moraines, limestone caves]
      second_subject: [continental drift, ore deposits, volcanic ash beds]
      task: [labelling rock samples, mapping quarry faces]
      discovery: [fault model, scale of rock hardness]
  biologist:
    synonyms: [biology, microbiologist, microbiology, biochemist, biochemistry]
    cues: [biological, genetics, gene, genome, species, organism, ecology, ecosystem, botany,
      botanist, zoology, zoologist, neuroscience, cellular, DNA]
    words:
      field: biology
      subject: [freshwater algae, bird migration, cell division]
      second_subject: [inheritance in beetles, nerve growth, soil bacteria]
      task: [breeding fruit flies, staining tissue samples]
      discovery: [cell culture method, tissue stain]
  economist:
    synonyms: [economics, macroeconomist, macroeconomics, microeconomics]
    cues: [economic, econometrics, macroeconomic, monetary, fiscal, inflation, central bank,
      labour market, labor market]
    words:
      field: economics
      subject: [rural credit, wage bargaining, tariff policy]
      second_subject: [the causes of inflation, business cycles, household saving]
      task: [compiling grain prices, checking trade statistics]
      discovery: [price index, demand curve, growth model]
  painter:
    synonyms: [painting]
    cues: [canvas, canvases, brushwork, brushstroke, watercolour, watercolor, easel, oil paint,
      fresco, palette, painted]
    words:
      field: painting
      school: academy of fine art
      task: [painting shop signs, copying old masters for tourists]
      work: [an oil on canvas, a triptych, a large watercolour]
      manner: [loose and luminous brushwork, a severe palette of earth tones]
      subject: [portraits in oil, abstract canvases, church frescoes]
  writer:
    synonyms: [novelist, poet, essayist]
    cues: [novel, novella, poetry, poem, short story, short stories, prose, literary, fiction]
    words:
      field: literature
      school: literary institute
      task: [writing serials for magazines, reading manuscripts for a publisher]
      work: [a novel, a book of short stories, a novella]
      manner: [spare and ironic prose, sharply observed dialogue]
      subject: [historical fiction, lyric poetry, stories for children]
  dancer:
    synonyms: [ballerina, dance, dancing]
    cues: [ballet, choreography, choreographer, danced, pirouette, pas de deux]
    words:
      field: dance
      school: ballet school
      task: [dancing in variety shows, giving waltz lessons]
      work: [a ballet, a solo dance, a pas de deux]
      manner: [weightless leaps, precise and expressive footwork]
      subject: [modern dance, choreography, folk ballet]
  musician:
    synonyms: [pianist, violinist, cellist, composer, guitarist, instrumentalist]
    cues: [music, musical, orchestra, symphony, concerto, sonata, album, philharmonic, piano,
      violin, cello]
    words:
      field: music
      school: conservatory
      task: [playing in hotel bands, tuning pianos]
      work: [a cello suite, a piano sonata, a string quartet]
      manner: [a warm singing tone, daring improvisation at the keyboard]
      subject: [chamber music, jazz, baroque concertos]
  architect:
    synonyms: [architecture]
    cues: [architectural, facade, façade, building design, urban planning, Bauhaus, Pritzker,
      designed, buildings]
    words:
      field: architecture
      school: school of building design
      task: [drafting floor plans for other firms, designing shopfronts]
      work: [a lakeside villa, a housing estate, an exhibition pavilion]
      manner: [plain brick facades, bold concrete roofs]
      subject: [social housing, railway stations, timber churches]
  actor:
    synonyms: [actress, acting, thespian]
    cues: [starred, starring, screen debut, stage debut, leading role, theatre, theater, film role,
      Hamlet]
    words:
      field: acting
      school: drama school
      task: [taking walk-on parts, dubbing foreign films]
      work: [the lead in a stage play, the starring role in a film]
      manner: [faultless comic timing, a commanding stage presence]
      subject: [radio drama, Shakespearean roles, screen comedy]
  volleyball player:
    synonyms: [volleyball, volleyballer]
    cues: [libero, outside hitter, middle blocker, setter, spiker, FIVB]
    words:
      field: volleyball
      skill: [a fierce spike, a towering block]
      task: [jumping drills at the net, digging practice on sand]
      event: [indoor volleyball, beach volleyball]
      second_skill: [a floating jump serve, perfectly disguised setting]
      injury: [a broken finger, jumper's knee]
  tennis player:
    synonyms: [tennis]
    cues: [Wimbledon, racket, racquet, forehand, backhand, Roland Garros, Davis Cup, ATP, WTA,
      clay court]
    words:
      field: tennis
      skill: [a heavy topspin forehand, a sliced backhand]
      task: [rallying against a wall, practice on clay courts]
      event: [the singles, the mixed doubles]
      second_skill: [a delicate drop shot, tireless baseline play]
      injury: [tennis elbow, a sprained racket wrist]
  swimmer:
    synonyms: [swimming]
    cues: [backstroke, breaststroke, freestyle, butterfly stroke, individual medley, swam, swim,
      FINA]
    words:
      field: swimming
      skill: [a powerful dolphin kick, a long smooth stroke]
      task: [lengths in an unheated pool, sprints across the lake]
      event: [the 200-metre breaststroke, the 400-metre freestyle, the 100-metre backstroke]
      second_skill: [very fast tumble turns, a surge in the final length]
      injury: [swimmer's shoulder, a burst eardrum]
  figure skater:
    synonyms: [figure skating, skater, skating]
    cues: [axel, lutz, salchow, toe loop, ice rink, rink, free skate, skated, on the ice]
    words:
      field: figure skating
      skill: [a secure double axel, a very fast camel spin]
      task: [tracing figures on a frozen pond, drills at the rink]
      event: [the free skate, pairs skating]
      second_skill: [deep and silent edges, intricate step sequences]
      injury: [a bad fall on the ice, a cut from a skate blade]
  cyclist:
    synonyms: [cycling, bicycle racer]
    cues: [peloton, velodrome, bicycle, bike, Tour de France, Giro, Vuelta, time trial, UCI]
    words:
      field: cycling
      skill: [a relentless pedalling rhythm, a fearless way of descending]
      task: [long rides over mountain passes, laps of the velodrome]
      event: [the road race, the time trial, the track pursuit]
      second_skill: [long solo breakaways, late attacks from the peloton]
      injury: [a crash on the cobbles, a broken collarbone]
  golfer:
    synonyms: [golf, golfing]
    cues: [PGA, LPGA, fairway, putt, putter, birdie, caddie, Ryder Cup, hole in one, under par]
    words:
      field: golf
      skill: [a long straight drive, a delicate short game]
      task: [work as a caddie, patient putting practice]
      event: [match play, stroke play]
      second_skill: [unshakeable putting, bold escapes from bunkers]
      injury: [a back strained on the tee, golfer's elbow]
