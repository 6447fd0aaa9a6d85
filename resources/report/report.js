// The filter of runs, and help for the printer. Everything else works without scripts.
const inWords = (text) => text.toLowerCase().split(/[\s/,·=+-]+/).filter(Boolean);

document.getElementById("filter").addEventListener("input", (event) => {
  const typed = inWords(event.target.value);
  let total = 0;
  for (const group of document.querySelectorAll(".group")) {
    let found = 0;
    for (const run of group.querySelectorAll(".run")) {
      const words = inWords(run.dataset.words);
      // A word may be unfinished, but 1 is not the start of 10.
      const has = (word) => words.some((own) => (/^\d+$/.test(word) ? own === word : own.startsWith(word)));
      run.hidden = !typed.every(has);
      found += !run.hidden;
    }
    group.hidden = !found;
    group.open = typed.length > 0;
    total += found;
  }
  document.getElementById("matches").value = typed.length ? `${total} found` : "";
});

// On paper, the rows of a wide table fold into several lines, so each value gets its column's name.
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll(".printed")) details.open = true;
  for (const table of document.querySelectorAll(".data[open] table")) {
    const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex];
    table.classList.add("named");
  }
});
