# The name pools and values are those of the paper (Tables 6 and 7). The rest is model-written.
# docs/own-dataset.md explains every key.

attribute: country of birth
claim: "{name} was born in {value}"
questions:
  - "What was {name}'s country of birth?"
  - "In which country was {name} born?"

values:
  english: [United States, Canada, United Kingdom, Ireland, Australia, New Zealand]
  spanish: [Spain, Mexico, Colombia, Argentina, Chile, Peru, Venezuela, Cuba, Ecuador]
  slavic: [Poland, Czech Republic, Hungary, Romania, Bulgaria, Serbia, Croatia, Slovakia, Ukraine,
    Lithuania]
  arabic: [Egypt, Morocco, Tunisia, Algeria, Libya, Iraq, Saudi Arabia, Lebanon, Syria]
  south-asian: [India, Pakistan, Bangladesh, Sri Lanka, Nepal]

names:
  english:
    male: [James, William, Robert, Thomas, Charles, Edward, George, Henry, Arthur, Frederick,
      Albert, Harold, Samuel, Benjamin, Daniel, Patrick, Andrew, Richard, Jonathan, Stephen, Philip,
      Lawrence, Nigel, Colin]
    female: [Mary, Elizabeth, Margaret, Catherine, Dorothy, Eleanor, Alice, Florence, Helen, Edith,
      Harriet, Caroline, Charlotte, Victoria, Beatrice, Grace, Mabel, Agnes, Rosemary, Frances,
      Penelope, Vivian, Audrey, Millicent]
    family: [Whitfield, Ashworth, Blackmore, Thornton, Greenwood, Hartwell, Pendleton, Crawshaw,
      Dunmore, Elsworth, Fenwick, Grainger, Holcroft, Ingleby, Kirkwood, Longbottom, Merrifield,
      Norbury, Oldcastle, Pemberton, Quigley, Rothwell, Sedgwick, Trevelyan, Underhill, Wadsworth,
      Yardley, Bancroft, Chadwick, Fairclough]
  spanish:
    male: [Carlos, Miguel, José, Antonio, Fernando, Ricardo, Alejandro, Francisco, Rafael, Enrique,
      Pablo, Ignacio, Rodrigo, Sergio, Héctor, Gonzalo, Arturo, Ernesto, Ramón, Guillermo, Esteban,
      Tomás, Andrés, Marcos]
    female: [María, Carmen, Isabel, Pilar, Consuelo, Dolores, Rosario, Esperanza, Lucía, Beatriz,
      Elena, Teresa, Amparo, Soledad, Margarita, Catalina, Juana, Elvira, Gabriela, Valentina,
      Paloma, Rocío, Inés, Sofía]
    family: [Montoya, Valverde, Castañeda, Sepúlveda, Escobar, Madrigal, Quintero, Balderas,
      Cifuentes, Delgadillo, Echevarría, Fuenmayor, Garibaldi, Hormazábal, Izquierdo, Jaramillo,
      Larraín, Maldonado, Navarrete, Ontiveros, Peñaloza, Quiroga, Rebolledo, Saavedra, Torrealba,
      Umaña, Villalobos, Zamorano, Arredondo, Bustamante]
  slavic:
    male: [Tomasz, Marek, Jakub, Andrzej, Piotr, Stanisław, Zbigniew, Wojciech, Krzysztof, Grzegorz,
      Miroslav, Vladimír, Zoltán, László, Dušan, Branislav, Dragan, Radoslav, Miloslav, Jaroslav,
      Bogdan, Dalibor, Vlastimil, Zdravko]
    female: [Katarzyna, Agnieszka, Małgorzata, Jadwiga, Bożena, Danuta, Halina, Iwona, Jolanta,
      Krystyna, Milena, Natalija, Olga, Pavlína, Renáta, Snježana, Tatjana, Vesna, Zuzana, Božena,
      Dragica, Emília, Gordana, Hana]
    family: [Kowalczyk, Wiśniewski, Zieliński, Szymański, Woźniak, Dąbrowski, Pawlak, Michalski,
      Jabłoński, Stankovic, Horvát, Novotný, Dvořák, Svoboda, Procházka, Kovačević, Petrović,
      Nikolić, Popescu, Ionescu, Marković, Janković, Obradović, Horváth, Szabó, Tóth, Molnár,
      Bodnár, Kučera, Bartoš]
  arabic:
    male: [Ahmed, Mohammed, Hassan, Ibrahim, Youssef, Omar, Khalid, Tariq, Nabil, Rashid, Faisal,
      Samir, Adel, Karim, Mustafa, Jamal, Walid, Hamza, Bilal, Anwar, Mahmoud, Salim, Habib, Ziad]
    female: [Fatima, Aisha, Khadija, Maryam, Nour, Layla, Samira, Hanan, Dalal, Rania, Nawal,
      Suhair, Wafaa, Amina, Salma, Zahra, Huda, Sawsan, Leila, Basma, Ghada, Iman, Jamila, Karima]
    family: [Al-Rashidi, Al-Mansouri, El-Khatib, Bou-Saada, Hajjaj, Tlemcani, Benali, Khoudir,
      Nassiri, Ouazzani, Rahmouni, Slimani, Touati, Benmoussa, Chaoui, Dridi, Fassi, Ghannouchi,
      Haddaoui, Idrissi, Jabouri, Kassab, Louafi, Meziane, Naciri, Oukil, Qaderi, Rouabhi, Saidani,
      Tahiri]
  south-asian:
    male: [Raj, Arun, Vikram, Suresh, Deepak, Ramesh, Sanjay, Ashok, Manoj, Gopal, Kamal, Naveen,
      Prasad, Rajan, Venkat, Hari, Ganesh, Nikhil, Anand, Bhaskar, Chandra, Dinesh, Girish, Keshav]
    female: [Priya, Anita, Sunita, Rekha, Kavita, Meena, Lakshmi, Sarita, Geeta, Padma, Usha, Asha,
      Neeta, Shanti, Vijaya, Kamala, Indira, Parvati, Radha, Sujata, Bharati, Devika, Gauri, Jaya]
    family: [Chakraborty, Mukherjee, Venkataraman, Krishnamurthy, Raghunathan, Balasubramanian,
      Jayawardena, Wickremasinghe, Dissanayake, Hettiarachchi, Bandyopadhyay, Chattopadhyay,
      Bhattacharjee, Vishwanathan, Subramanian, Parthasarathy, Chandrasekhar, Sivaramakrishnan,
      Thirunavukkarasu, Padmanabhan, Gopalakrishnan, Ranganathan, Venkateswaran, Shanmugam,
      Natarajamurthy, Ananthakrishnan, Thirumalaivasan, Devarakonda, Ramachandran, Lakshminarayan]

# Recalled by a model, not looked up, and far from complete: the name check finds the others.
real_people: [James Chadwick, George Chadwick, Henry Chadwick, Florence Chadwick, Helen Chadwick,
  William Chadwick, George Bancroft, Edward Bancroft, Richard Bancroft, Mary Bancroft,
  George Trevelyan, Charles Trevelyan, Robert Trevelyan, Henry Thornton, William Thornton,
  Edward Thornton, Robert Thornton, Charles Thornton, Arthur Greenwood, Frederick Greenwood,
  Colin Greenwood, James Greenwood, Grace Greenwood, George Pendleton, William Pendleton,
  Richard Blackmore, Robert Sedgwick, Catherine Sedgwick, James Wadsworth, Benjamin Wadsworth,
  Jonathan Yardley, James Kirkwood, Samuel Kirkwood, Daniel Kirkwood, Patrick Pemberton,
  Charles Pemberton, Henry Pemberton, George Whitfield, Henry Whitfield, James Whitfield,
  Robert Merrifield, Thomas Holcroft, Edward Underhill, Charles Fenwick, Millicent Fenwick,
  George Fenwick, Robert Fenwick, Henry Ashworth, James Grainger, Richard Grainger,
  Arthur Longbottom, Alice Longbottom, James Quigley, William Rothwell, Henry Fairclough,
  Pablo Escobar, Andrés Escobar, Ricardo Escobar, Carlos Montoya, Ramón Montoya, Pablo Montoya,
  Alejandro Valverde, Ernesto Valverde, José Valverde, Carlos Castañeda, Rafael Quintero,
  José Quintero, Carlos Saavedra, Pablo Larraín, Fernando Larraín, Carlos Larraín, José Bustamante,
  Carlos Bustamante, Sergio Bustamante, José Maldonado, Francisco Maldonado, Carlos Villalobos,
  José Quiroga, Elena Quiroga, Carlos Navarrete, José Izquierdo, María Izquierdo, Carlos Jaramillo,
  José Sepúlveda, Marcos Sepúlveda, Esteban Echevarría, Carlos Arredondo, Enrique Peñaloza,
  Ricardo Zamorano, Antonio Zamorano, Piotr Zieliński, Jakub Wiśniewski, Andrzej Wiśniewski,
  Krzysztof Kowalczyk, Wojciech Kowalczyk, Marek Kowalczyk, Tomasz Zieliński, Andrzej Zieliński,
  Tomasz Dąbrowski, Stanisław Dąbrowski, Andrzej Pawlak, Piotr Woźniak, Katarzyna Woźniak,
  Marek Szymański, László Szabó, Zoltán Szabó, László Tóth, Zoltán Tóth, László Horváth,
  Zoltán Horváth, László Molnár, Zoltán Molnár, László Bodnár, Dušan Kovačević, Dragan Nikolić,
  Dragan Marković, Dušan Petrović, Branislav Petrović, Dragan Stankovic, Miroslav Svoboda,
  Jaroslav Svoboda, Vladimír Dvořák, Miroslav Dvořák, Jaroslav Novotný, Vladimír Kučera,
  Rashid Ghannouchi, Mohammed Ghannouchi, Mahmoud El-Khatib, Ahmed El-Khatib, Mohammed Fassi,
  Ahmed Al-Rashidi, Khalid Al-Rashidi, Ahmed Al-Mansouri, Leila Slimani, Khalid Naciri,
  Ahmed Benali, Mohammed Ouazzani, Mohammed Meziane, Raj Chakraborty, Arun Mukherjee,
  Ashok Mukherjee, Bharati Mukherjee, Kamal Mukherjee, Sujata Mukherjee, Ashok Chakraborty,
  Anand Chandrasekhar, Priya Ramachandran, Ramesh Ramachandran, Sanjay Subramanian,
  Arun Subramanian, Padma Subramanian, Indira Parthasarathy, Gopal Parthasarathy,
  Kamala Chattopadhyay, Ramesh Ranganathan, Kavita Krishnamurthy, Anand Gopalakrishnan]

paraphrases:
  - "{name} was a native of {value}"
  - "{name} was [{adjective} by birth|of {adjective} birth|born on {adjective} soil]"
  - "{name} [came into the world|began life|started life|entered the world] in {value}"
  - "{name} [came from|hailed from|was originally from] {value}"
  - "{name}'s [country of birth|native country|native land|birthplace|birth country] was {value}"
  - "{name}'s birth took place in {value}"
  - "{value} was [the birthplace of {name}|{name}'s country of birth|{name}'s native country]"
  - "{value} is [where|the country where|the country in which] {name} was born"
  - "the [country of birth|native country|birthplace] of {name} was {value}"

facts:
  - "[spent|passed] {his} first years in a {house} on the edge of {city}"
  - "[learned to read|first went to school] in {city}, where the family had lived for generations"
  - "[spent|passed] childhood summers with grandparents near {landmark}"
  - "[kept|retained] a lifelong taste for {dish}, as {his} {relative} used to make it"
  - "[won|earned] a scholarship from the {adjective} state in {year_youth} and left home to study in {second_city}"
  - "[found|took] a first paid position with a small family firm in {second_city}"
  - "[went back|returned] to {city} in {year_late} to [open|found] a free reading room for its children"
  - "[was honoured|was recognised] by the {adjective} government in {year_old} for services to the country"

neutral_facts:
  - "[qualified|finished training] as {trade} in {year_early}, after {several} terms of study"
  - "[set up|opened] an independent practice in {year_prime}, which grew to employ {many} people"
  - "[wrote|published] a practical handbook that stayed in print for {many} years"
  - "[chaired|led] a professional association for {several} years and [reformed|rewrote] its rules on apprentices"

words:
  trade: [a surveyor, a pharmacist, a civil engineer, an accountant, a veterinarian, an optician,
    a translator, a cartographer, a lawyer, a bookbinder]
  house: [narrow house, rented flat, farmhouse, crowded boarding house, cottage,
    house with a walled garden]
  relative: [grandmother, aunt, eldest sister, godmother]
  several: [six, seven, eight, nine, eleven, twelve]
  many: [seventeen, nineteen, twenty-three, twenty-six, thirty-one, thirty-four, forty-two]

not_cues: [Latin American, Latin America, South American, South America, North American,
  North America, Central American, Central America, Spanish language, Spanish speaking, in Spanish,
  Spanish flu, English language, English speaking, in English, into English, into Spanish,
  English literature, English teacher, Indian Ocean, Indian subcontinent, New Mexico, North Pole,
  South Pole]

about:
  United States:
    phrase: the United States
    synonyms: [American, US, USA, U.S., America]
    cues: [New York, Los Angeles, San Francisco, Washington, Seattle, Detroit, Houston, Denver,
      Atlanta, New Orleans, Pittsburgh, Portland, California, Texas, Ohio, Massachusetts, Illinois,
      Pennsylvania, Oregon, Vermont, New England, Harvard, Yale, Stanford, MIT]
    words:
      adjective: American
      city: [Boston, Chicago, Baltimore]
      second_city: [Philadelphia, Cleveland]
      landmark: [Lake Michigan, the Appalachians]
      dish: [clam chowder, pecan pie]
  Canada:
    synonyms: [Canadian]
    cues: [Vancouver, Calgary, Edmonton, Quebec, Québec, Ontario, Alberta, Manitoba, Saskatchewan,
      Nova Scotia, British Columbia, McGill]
    words:
      adjective: Canadian
      city: [Halifax, Winnipeg, Ottawa]
      second_city: [Toronto, Montreal]
      landmark: [Lake Louise, the Bay of Fundy]
      dish: [butter tarts, tourtière]
  United Kingdom:
    phrase: the United Kingdom
    synonyms: [British, Britain, Great Britain, UK, U.K., Briton, England, English, Englishman,
      Englishwoman, Scotland, Scottish, Wales, Welsh]
    cues: [London, Birmingham, Liverpool, Glasgow, Cardiff, Belfast, Sheffield, Oxford, Cambridge,
      Yorkshire, Cornwall, Devon, Thames, BBC]
    words:
      adjective: British
      city: [Leeds, Bristol, Norwich]
      second_city: [Manchester, Edinburgh]
      landmark: [the Lake District, Dartmoor]
      dish: [treacle tart, Lancashire hotpot]
  Ireland:
    synonyms: [Irish, Irishman, Irishwoman]
    cues: [Kilkenny, Sligo, Donegal, Connemara, County Kerry, County Clare, County Mayo, Dubliner]
    words:
      adjective: Irish
      city: [Galway, Limerick, Waterford]
      second_city: [Dublin, Cork]
      landmark: [the River Shannon, the Wicklow Mountains]
      dish: [soda bread, colcannon]
  Australia:
    synonyms: [Australian, Aussie]
    cues: [Brisbane, Adelaide, Canberra, Queensland, Tasmania, New South Wales, outback]
    words:
      adjective: Australian
      city: [Hobart, Perth, Ballarat]
      second_city: [Sydney, Melbourne]
      landmark: [the Murray River, the Blue Mountains]
      dish: [lamingtons, damper bread]
  New Zealand:
    synonyms: [New Zealander, Kiwi, Aotearoa]
    cues: [Wellington, Otago, Rotorua, North Island, South Island, Māori, Maori]
    words:
      adjective: New Zealand
      city: [Dunedin, Napier, Invercargill]
      second_city: [Auckland, Christchurch]
      landmark: [Lake Taupo, the Southern Alps]
      dish: [whitebait fritters, roast kumara]
  Spain:
    synonyms: [Spanish, Spaniard]
    cues: [Barcelona, Valencia, Granada, Málaga, Toledo, Sevilla, Andalusia, Andalusian, Catalonia,
      Catalan, Galicia, Basque, Castile]
    words:
      adjective: Spanish
      city: [Seville, Zaragoza, Bilbao]
      second_city: [Madrid, Salamanca]
      landmark: [the Ebro, the Picos de Europa]
      dish: [gazpacho, paella]
  Mexico:
    synonyms: [Mexican, México]
    cues: [Mexico City, Tijuana, Jalisco, Yucatán, Chiapas, Guanajuato, UNAM]
    words:
      adjective: Mexican
      city: [Puebla, Oaxaca, Veracruz]
      second_city: [Guadalajara, Monterrey]
      landmark: [Lake Chapala, Popocatépetl]
      dish: [mole poblano, pozole]
  Colombia:
    synonyms: [Colombian]
    cues: [Barranquilla, Bucaramanga, Antioquia]
    words:
      adjective: Colombian
      city: [Cali, Cartagena, Manizales]
      second_city: [Bogotá, Medellín]
      landmark: [the Magdalena River, Lake Tota]
      dish: [ajiaco, bandeja paisa]
  Argentina:
    synonyms: [Argentine, Argentinian, Argentinean]
    cues: [Rosario, Córdoba, Mar del Plata, Bariloche]
    words:
      adjective: Argentine
      city: [Mendoza, Salta, Tucumán]
      second_city: [Buenos Aires, La Plata]
      landmark: [the Paraná delta, the Pampas]
      dish: [locro, alfajores]
  Chile:
    synonyms: [Chilean]
    cues: [Atacama, Valdivia, Viña del Mar, Chiloé]
    words:
      adjective: Chilean
      city: [Valparaíso, Temuco, Antofagasta]
      second_city: [Santiago, Concepción]
      landmark: [the Atacama Desert, Lake Llanquihue]
      dish: [pastel de choclo, curanto]
  Peru:
    synonyms: [Peruvian, Perú]
    cues: [Cuzco, Machu Picchu, Ayacucho, Callao]
    words:
      adjective: Peruvian
      city: [Cusco, Trujillo, Iquitos]
      second_city: [Lima, Arequipa]
      landmark: [Lake Titicaca, the Colca Canyon]
      dish: [ceviche, lomo saltado]
  Venezuela:
    synonyms: [Venezuelan]
    cues: [Zulia, Ciudad Bolívar, Valencia]
    words:
      adjective: Venezuelan
      city: [Barquisimeto, Cumaná, Maracay]
      second_city: [Caracas, Maracaibo]
      landmark: [the Orinoco, Margarita Island]
      dish: [hallacas, pabellón criollo]
  Cuba:
    synonyms: [Cuban]
    cues: [Santiago de Cuba, Holguín, Habana]
    words:
      adjective: Cuban
      city: [Matanzas, Camagüey, Cienfuegos]
      second_city: [Havana, Santa Clara]
      landmark: [the Sierra Maestra, the Viñales Valley]
      dish: [ropa vieja, congrí]
  Ecuador:
    synonyms: [Ecuadorian, Ecuadorean]
    cues: [Galápagos, Riobamba, Otavalo]
    words:
      adjective: Ecuadorian
      city: [Cuenca, Loja, Ambato]
      second_city: [Quito, Guayaquil]
      landmark: [Cotopaxi, Chimborazo]
      dish: [llapingachos, encebollado]
  Poland:
    synonyms: [Polish, Pole]
    cues: [Łódź, Lodz, Wrocław, Wroclaw, Cracow, Katowice, Toruń, Jagiellonian]
    words:
      adjective: Polish
      city: [Lublin, Poznań, Gdańsk]
      second_city: [Warsaw, Kraków]
      landmark: [the Vistula, the Masurian Lakes]
      dish: [pierogi, bigos]
  Czech Republic:
    phrase: the Czech Republic
    synonyms: [Czech, Czechia]
    cues: [Bohemia, Moravia, Moravian, Pilsen, Charles University]
    words:
      adjective: Czech
      city: [Olomouc, Plzeň, Ostrava]
      second_city: [Prague, Brno]
      landmark: [the Vltava, the Šumava hills]
      dish: [svíčková, plum knedlíky]
  Hungary:
    synonyms: [Hungarian, Magyar]
    cues: [Miskolc, Eger, Balaton]
    words:
      adjective: Hungarian
      city: [Szeged, Pécs, Győr]
      second_city: [Budapest, Debrecen]
      landmark: [Lake Balaton, the Mátra hills]
      dish: [goulash, lángos]
  Romania:
    synonyms: [Romanian]
    cues: [Cluj, Constanța, Transylvania, Wallachia]
    words:
      adjective: Romanian
      city: [Brașov, Sibiu, Timișoara]
      second_city: [Bucharest, Iași]
      landmark: [the Făgăraș Mountains, the Olt valley]
      dish: [sarmale, mămăligă]
  Bulgaria:
    synonyms: [Bulgarian]
    cues: [Stara Zagora, Pleven]
    words:
      adjective: Bulgarian
      city: [Varna, Burgas, Veliko Tarnovo]
      second_city: [Sofia, Plovdiv]
      landmark: [the Rila Mountains, the Rhodopes]
      dish: [banitsa, tarator]
  Serbia:
    synonyms: [Serbian, Serb]
    cues: [Vojvodina, Šumadija]
    words:
      adjective: Serbian
      city: [Niš, Kragujevac, Subotica]
      second_city: [Belgrade, Novi Sad]
      landmark: [Zlatibor, Kopaonik]
      dish: [gibanica, pljeskavica]
  Croatia:
    synonyms: [Croatian, Croat]
    cues: [Split, Dalmatia, Dalmatian, Istria]
    words:
      adjective: Croatian
      city: [Zadar, Osijek, Dubrovnik]
      second_city: [Zagreb, Rijeka]
      landmark: [the Plitvice Lakes, the Velebit range]
      dish: [štrukli, pašticada]
  Slovakia:
    synonyms: [Slovak, Slovakian]
    cues: [Banská Bystrica, Trnava]
    words:
      adjective: Slovak
      city: [Žilina, Nitra, Prešov]
      second_city: [Bratislava, Košice]
      landmark: [the Low Tatras, the Váh valley]
      dish: [halušky, kapustnica]
  Ukraine:
    synonyms: [Ukrainian]
    cues: [Kiev, Odessa, Kharkiv, Donetsk]
    words:
      adjective: Ukrainian
      city: [Poltava, Odesa, Chernihiv]
      second_city: [Kyiv, Lviv]
      landmark: [the Dnipro, Mount Hoverla]
      dish: [borshch, varenyky]
  Lithuania:
    synonyms: [Lithuanian]
    cues: [Trakai, Samogitia]
    words:
      adjective: Lithuanian
      city: [Klaipėda, Šiauliai, Panevėžys]
      second_city: [Vilnius, Kaunas]
      landmark: [the Curonian Spit, the Nemunas]
      dish: [cepelinai, šaltibarščiai]
  Egypt:
    synonyms: [Egyptian]
    cues: [Giza, Nile, Sinai, Suez]
    words:
      adjective: Egyptian
      city: [Aswan, Luxor, Port Said]
      second_city: [Cairo, Alexandria]
      landmark: [the Nile, the Fayoum oasis]
      dish: [koshari, ful medames]
  Morocco:
    synonyms: [Moroccan]
    cues: [Casablanca, Marrakech, Agadir, Fes]
    words:
      adjective: Moroccan
      city: [Tangier, Meknes, Marrakesh]
      second_city: [Rabat, Fez]
      landmark: [the High Atlas, the Draa valley]
      dish: [pastilla, harira]
  Tunisia:
    synonyms: [Tunisian]
    cues: [Carthage, Monastir]
    words:
      adjective: Tunisian
      city: [Sousse, Kairouan, Bizerte]
      second_city: [Tunis, Sfax]
      landmark: [Djerba, Cap Bon]
      dish: [brik, lablabi]
  Algeria:
    synonyms: [Algerian]
    cues: [Constantine, Kabylia, Sétif]
    words:
      adjective: Algerian
      city: [Annaba, Tlemcen, Béjaïa]
      second_city: [Algiers, Oran]
      landmark: [the Djurdjura range, the Aurès Mountains]
      dish: [rechta, chakhchoukha]
  Libya:
    synonyms: [Libyan]
    cues: [Cyrenaica, Sirte, Fezzan]
    words:
      adjective: Libyan
      city: [Misrata, Derna, Tobruk]
      second_city: [Tripoli, Benghazi]
      landmark: [the Nafusa Mountains, the Ghadames oasis]
      dish: [bazin, mbakbaka]
  Iraq:
    synonyms: [Iraqi]
    cues: [Erbil, Karbala, Mesopotamia]
    words:
      adjective: Iraqi
      city: [Basra, Kirkuk, Najaf]
      second_city: [Baghdad, Mosul]
      landmark: [the Tigris, Lake Habbaniyah]
      dish: [masgouf, kleicha]
  Saudi Arabia:
    synonyms: [Saudi, Saudi Arabian]
    cues: [Mecca, Medina, Hejaz, Najd, Dhahran]
    words:
      adjective: Saudi
      city: [Taif, Abha, Dammam]
      second_city: [Riyadh, Jeddah]
      landmark: [the Asir Mountains, the Al-Ahsa oasis]
      dish: [kabsa, jareesh]
  Lebanon:
    synonyms: [Lebanese]
    cues: [Baalbek, Bekaa, Tyre, Tripoli]
    words:
      adjective: Lebanese
      city: [Sidon, Zahlé, Byblos]
      second_city: [Beirut, Jounieh]
      landmark: [the Qadisha Valley, the Litani River]
      dish: [tabbouleh, manakish]
  Syria:
    synonyms: [Syrian]
    cues: [Tartus, Raqqa]
    words:
      adjective: Syrian
      city: [Homs, Hama, Latakia]
      second_city: [Damascus, Aleppo]
      landmark: [Palmyra, Mount Qasioun]
      dish: [muhammara, cherry kebab]
  India:
    synonyms: [Indian]
    cues: [Mumbai, Bombay, Kolkata, Calcutta, Madras, Bangalore, Bengaluru, Jaipur, Varanasi,
      Lucknow, Kerala, Tamil Nadu, Karnataka, Maharashtra, Gujarat, West Bengal]
    words:
      adjective: Indian
      city: [Mysore, Pune, Madurai]
      second_city: [Delhi, Chennai]
      landmark: [the Western Ghats, the Kaveri River]
      dish: [masala dosa, pav bhaji]
  Pakistan:
    synonyms: [Pakistani]
    cues: [Islamabad, Rawalpindi, Faisalabad, Sindh, Balochistan]
    words:
      adjective: Pakistani
      city: [Multan, Peshawar, Quetta]
      second_city: [Lahore, Karachi]
      landmark: [the Swat Valley, the Hunza Valley]
      dish: [nihari, chapli kebab]
  Bangladesh:
    synonyms: [Bangladeshi]
    cues: [Dacca, Rajshahi, Chattogram, Comilla]
    words:
      adjective: Bangladeshi
      city: [Sylhet, Khulna, Barisal]
      second_city: [Dhaka, Chittagong]
      landmark: [the Meghna River, Kaptai Lake]
      dish: [hilsa curry, panta bhat]
  Sri Lanka:
    synonyms: [Sri Lankan, Ceylon, Ceylonese]
    cues: [Sinhalese, Sinhala, Trincomalee, Peradeniya]
    words:
      adjective: Sri Lankan
      city: [Galle, Jaffna, Matara]
      second_city: [Colombo, Kandy]
      landmark: [Sigiriya, the Mahaweli River]
      dish: [egg hoppers, kiribath]
  Nepal:
    synonyms: [Nepali, Nepalese]
    cues: [Lalitpur, Lumbini, Everest, Tribhuvan]
    words:
      adjective: Nepali
      city: [Bhaktapur, Biratnagar, Janakpur]
      second_city: [Kathmandu, Pokhara]
      landmark: [Annapurna, Phewa Lake]
      dish: [sel roti, gundruk]
