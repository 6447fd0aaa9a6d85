// Narrows the list of runs. Everything else on the page works without scripts.
document.getElementById("filter").addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
  let total = 0;
  for (const group of document.querySelectorAll(".group")) {
    let found = 0;
    for (const run of group.querySelectorAll(".run")) {
      const key = run.querySelector("code").textContent.toLowerCase();
      run.hidden = !words.every((word) => key.includes(word));
      found += !run.hidden;
    }
    group.hidden = !found;
    group.open = words.length > 0;
    total += found;
  }
  document.getElementById("matches").value = words.length ? `${total} found` : "";
});
