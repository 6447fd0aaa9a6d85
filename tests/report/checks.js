// What test_browser.py asks of a page.

// Long tables keep their first rows only, as laying them out takes most of the time.
window.unfold = () => {
  for (const row of document.querySelectorAll(".data tr:nth-child(n + 101)")) row.remove();
  for (const details of document.querySelectorAll("details:not(.run)")) details.open = true;
  for (const run of [...document.querySelectorAll("details.run")].slice(0, 10)) run.open = true;
};

// What lies off the page or overflows its box. A screen can scroll to it, and paper cannot.
window.clipped = (paper) => {
  const faults = [], width = document.documentElement.clientWidth;
  const scrolls = (overflow) => !paper && ["auto", "scroll"].includes(overflow);
  const visit = (element, reachable) => {
    if (!element.checkVisibility()) return;
    const style = getComputedStyle(element), box = element.getBoundingClientRect();
    const fault = (what) => faults.push(`${what}: ${element.tagName} ${element.textContent.slice(0, 60)}`);
    if (!reachable && (box.left < -1 || box.right > width + 1)) fault("off the page");
    if (element.clientWidth && element.tagName !== "INPUT") {
      const wider = element.scrollWidth > element.clientWidth + 1 && !scrolls(style.overflowX);
      const taller = element.scrollHeight > element.clientHeight + 1 && !scrolls(style.overflowY);
      if (wider || (taller && style.overflowY !== "visible")) fault("cut off");
    }
    if (paper && element.tagName === "IMG" && box.height > paper.height) fault("too tall");
    for (const child of element.children) visit(child, reachable || scrolls(style.overflowX));
  };
  visit(document.body, false);
  return faults.slice(0, 30);
};

// The sections with a table whose row labels scroll away, or cover most of it.
window.labelsLost = () => {
  const lost = [];
  for (const box of document.querySelectorAll(".scroll:has(table)")) {
    box.scrollLeft = box.scrollWidth;
    const label = box.querySelector("tbody th").getBoundingClientRect(), frame = box.getBoundingClientRect();
    if (box.scrollLeft > 0 && (Math.abs(label.left - frame.left) > 1 || label.width > frame.width / 2)) {
      lost.push(box.closest("section").id);
    }
    box.scrollLeft = 0;
  }
  return lost;
};
